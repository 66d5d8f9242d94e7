"""Which links a `min_clearance` limit is about."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from bm_sensors.core.errors import Problems, setting_error, unknown
from bm_sensors.scenario.evaluation_settings import LimitsSettings
from bm_sensors.scene.labels import Labels
from bm_sensors.world.contacts.clearance import has_shape
from bm_sensors.world.model import PlacedLink, WorldModel


def links_of(entity: str, model: WorldModel) -> list[PlacedLink]:
    """Return the links that have a shape, of an entity and of all that it carries."""
    carried = model.attached_to(entity, carried=True)
    return [link for link in model.links() if link.entity in carried and has_shape(link)]


def named_links(
    own: Collection[PlacedLink], model: WorldModel, labels: Labels
) -> dict[str, list[PlacedLink]]:
    """Return the links besides the `own` that have a shape, by each name that stands for them."""
    named: dict[str, list[PlacedLink]] = {}
    for link in model.links():
        if has_shape(link) and link not in own:
            for name in dict.fromkeys(_names(link, model, labels)):
                named.setdefault(name, []).append(link)
    return named


def check_clearances(
    limits: Mapping[str, LimitsSettings], model: WorldModel, labels: Labels
) -> None:
    """Refuse, before the run, a clearance that has nothing to be measured from or to."""
    problems = Problems()
    for name, limit in limits.items():
        if not limit.min_clearance:
            continue
        own = links_of(name, model)
        named = named_links(own, model, labels)
        for target in limit.min_clearance:
            with problems.under("evaluate", name, "min_clearance", target):
                if not own:
                    raise setting_error(f"'{name}' has no shape to measure from")
                if target not in named:
                    cause = unknown("entity or class", target, [n for n in named if "/" not in n])
                    raise setting_error(f"among the others that have a shape, {cause}")
    problems.raise_any()


def _names(link: PlacedLink, model: WorldModel, labels: Labels) -> Iterable[str]:
    yield link.path
    for label in labels.labeller.of_link(model.entities[link.entity], link):
        yield from (label.instance, label.category)
    yield from (above.entity for above in link.ancestry())
