"""The models that a scenario's perception sensors share, and their state during one run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import Problems, setting_error, under, unknown
from bm_sensors.formats.locate import Locator
from bm_sensors.perception.light import Emitter, LightHandler, LightHandlerSettings, LightTransport
from bm_sensors.perception.radio import Antenna, RadioChannel, RadioTraffic
from bm_sensors.perception.signatures import Domain, SignatureCache, Signatures
from bm_sensors.perception.targets import AnchorStates, TargetTable
from bm_sensors.scene.scene import Scene
from bm_sensors.world.model import WorldModel


class PerceptionModels:
    """The compiled targets, signature domains, light handlers and radio channel of a scenario.

    Nothing here changes after construction, so any number of runs can share it. `domains` and
    `handlers` are the scenario's `signature_domains` and `light_handlers`. Rule files are looked
    for through `locator`, from the folder `base`.
    """

    def __init__(
        self,
        model: WorldModel,
        scene: Scene,
        domains: Mapping[str, dict[str, Any]],
        handlers: Mapping[str, LightHandlerSettings],
        antennas: Iterable[Antenna],
        locator: Locator,
        base: Path,
    ) -> None:
        self.target_table = TargetTable(model, scene)
        self.switches = tuple(model.switches)
        self.signatures = Signatures(domains, self.target_table, self.switches, locator, base)
        self.radio_channel = RadioChannel(antennas)
        self.light_handlers = _light_handlers(handlers, self.target_table, model, scene)

    def for_run(self, scene: Scene) -> PerceptionRun:
        """Return fresh state for one run, whose rays are cast in `scene`."""
        return PerceptionRun(self, scene)


class PerceptionRun:
    """What the perception models work out during one run, once for all of its sensors."""

    def __init__(self, models: PerceptionModels, scene: Scene) -> None:
        self.models = models
        self.roots = AnchorStates(models.target_table.roots)
        self.target_points = AnchorStates(models.target_table.target_points)
        self.radio_traffic = RadioTraffic(models.radio_channel)
        self._signatures: dict[Domain, SignatureCache] = {}
        self._light = {
            name: LightTransport(handler, scene) for name, handler in models.light_handlers.items()
        }

    def signatures(self, domain: Domain) -> SignatureCache:
        """Return the entities' absolute signatures in a domain."""
        if domain not in self._signatures:
            self._signatures[domain] = SignatureCache(domain, self.roots)
        return self._signatures[domain]

    def light(self, handler: str) -> LightTransport:
        """Return the light of the named handler. An unknown name is a setting error."""
        if handler not in self._light:
            raise setting_error(_no_handler(handler, self._light), "handler")
        return self._light[handler]


def _light_handlers(
    handlers: Mapping[str, LightHandlerSettings],
    target_table: TargetTable,
    model: WorldModel,
    scene: Scene,
) -> Mapping[str, LightHandler]:
    emitters: dict[str, list[Emitter]] = {name: [] for name in handlers}
    problems = Problems()
    for entity in target_table.entities:
        for name, settings in sorted(entity.settings.light_emitters.items()):
            with problems.under("entities", entity.name, "light_emitters", name):
                if settings.handler not in handlers:
                    raise setting_error(_no_handler(settings.handler, handlers), "handler")
                with under("link"):
                    link = model.link_of(entity, settings.link)
                rays = handlers[settings.handler].reflection_rays
                emitter = Emitter(f"{entity.name}/{name}", settings, model, link, rays)
                emitters[settings.handler].append(emitter)
    for name, handler in handlers.items():
        with problems.under("light_handlers", name):
            scene.check_layers(handler.layers)
    problems.raise_any()
    return {name: LightHandler(handlers[name], tuple(emitters[name])) for name in handlers}


def _no_handler(name: str, known: Mapping[str, object]) -> str:
    return "under light_handlers, " + unknown("handler", name, known)
