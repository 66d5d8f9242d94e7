"""Signature domains: each entity's absolute signature, and the propagator that serves them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.errors import Problems, setting_error, under, unknown
from bm_sensors.core.resources import share_folder
from bm_sensors.core.settings import Settings, validate
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.perception.propagators import PROPAGATORS, Propagator, PropagatorSettings
from bm_sensors.perception.rules import RULES, Rule, Subjects
from bm_sensors.perception.targets import AnchorStates, TargetTable
from bm_sensors.truth.history import History
from bm_sensors.truth.state import State
from bm_sensors.world.perception_settings import SignatureSettings


class RuleFile(Settings):
    """A file of modifiers that several entities share."""

    modifiers: list[dict[str, Any]]


class Signature(NamedTuple):
    """One entity's signature in one domain."""

    entity: int  # its row in the `TargetTable`
    base: float
    rules: list[Rule[Any]]


class Domain:
    """One kind of signature, such as infrared: its propagator, and the entities that have it.

    `base` has a row for each entity, which is NaN for one without a signature in this domain.
    """

    def __init__(
        self,
        propagator: Propagator[Any],
        signatures: Iterable[Signature],
        entities: Sequence[str],
        switches: Sequence[str],
    ) -> None:
        self.propagator = propagator
        settings: PropagatorSettings = propagator.settings
        self.terrain_blocks = _or_default(settings.terrain_blocks, settings.line_of_sight)
        self.objects_block = _or_default(settings.objects_block, settings.line_of_sight)
        self.base = np.full(len(entities), np.nan)
        self._entities = entities
        self._columns = {name: column for column, name in enumerate(switches)}

        # Entities that share a modifier are judged together. One that is listed twice acts twice.
        rules: dict[str, Rule[Any]] = {}
        subjects: dict[tuple[str, int], list[int]] = defaultdict(list)
        for signature in signatures:
            self.base[signature.entity] = signature.base
            keys = [rule.settings.model_dump_json() for rule in signature.rules]
            rules.update(zip(keys, signature.rules, strict=True))
            for position, key in enumerate(keys):
                subjects[key, keys[:position].count(key)].append(signature.entity)
        self.base.flags.writeable = False
        self.modifiers = tuple((rules[key], rows) for (key, _), rows in sorted(subjects.items()))

    def absolute(self, roots: State, switches: Bools) -> Floats:
        """Return each entity's base signature times the modifiers that apply to it."""
        signatures = self.base.copy()
        speed = np.linalg.norm(roots.velocity, axis=1)
        switches = np.append(switches, False)  # for a state that an entity lacks
        for rule, rows in self.modifiers:
            names = [self._entities[row] for row in rows]
            states = {
                state: switches[[self._columns.get(f"{name}/{state}", -1) for name in names]]
                for state in rule.states
            }
            subjects = Subjects(roots.position[rows], roots.velocity[rows], speed[rows], states)
            signatures[rows] *= np.where(rule.applies(subjects), rule.settings.multiply, 1)
        return signatures


class SignatureCache:
    """Evaluates a domain's modifiers during a run, once for all observers at one time."""

    def __init__(self, domain: Domain, roots: AnchorStates) -> None:
        self._domain = domain
        self._roots = roots
        self._latest: tuple[State, Floats] | None = None

    def at(self, truth: History, time: int) -> Floats:
        """Return each entity's absolute signature."""
        if not self._domain.modifiers:
            return self._domain.base
        bodies = truth.bodies(time)
        if self._latest is None or self._latest[0] is not bodies:
            roots = self._roots.at(truth, time)
            self._latest = (bodies, self._domain.absolute(roots, truth.switches(time)))
        return self._latest[1]


class Signatures:
    """A scenario's signature domains, the shipped ones included.

    `files` lists the rule files that were read. `states_read` gives, by entity, the named states
    on which its signatures depend.
    """

    def __init__(
        self,
        domains: Mapping[str, dict[str, Any]],
        target_table: TargetTable,
        switches: Sequence[str],
        locator: Locator,
        base: Path,
    ) -> None:
        propagators = _propagators(domains)
        reader = _RuleReader(locator, base)
        signatures: dict[str, list[Signature]] = {name: [] for name in propagators}
        states_read: dict[str, set[str]] = {name: set() for name in target_table.members}
        problems = Problems()
        for row, entity in enumerate(target_table.entities):
            for name, settings in entity.settings.signatures.items():
                with problems.under("entities", entity.name, "signatures", name):
                    rules = reader.rules(settings, list(entity.settings.states))
                    states_read[entity.name].update(*(rule.states for rule in rules))
                    _check_domain(name, propagators)
                    signatures[name].append(Signature(row, settings.base, rules))
        problems.raise_any()
        self.files = tuple(reader.files)
        self.states_read = {name: frozenset(states) for name, states in states_read.items()}
        self._domains = {
            name: Domain(propagator, signatures[name], target_table.members, switches)
            for name, propagator in propagators.items()
        }

    def domain(self, name: str) -> Domain:
        """Return the named domain. An unknown name is a setting error."""
        _check_domain(name, self._domains)
        return self._domains[name]


class _RuleReader:
    """Builds the rules of signatures, and reads each rule file once."""

    def __init__(self, locator: Locator, base: Path) -> None:
        self._locator = locator
        self._base = base
        self.files: dict[Path, list[Rule[Any]]] = {}

    def rules(self, signature: SignatureSettings, states: list[str]) -> list[Rule[Any]]:
        """Return a signature's own rules, then those of its files."""
        rules = _modifiers(signature.modifiers)
        # A shared file is not checked: it may name states that only some of its users have.
        for index, rule in enumerate(rules):
            with under("modifiers", index):
                rule.check(states)
        for index, uri in enumerate(signature.rules):
            with under("rules", index):
                path = self._locator.resolve(uri, self._base)
                if path not in self.files:
                    document = read_yaml(path)
                    with document.locating():
                        self.files[path] = _modifiers(validate(RuleFile, document.data).modifiers)
            rules += self.files[path]
        return rules


@cache
def _shipped_domains() -> Mapping[str, dict[str, Any]]:
    """They are read once, as each spawn and deletion needs them again."""
    return dict(read_yaml(share_folder() / "config" / "signature_domains.yaml").data)


def _propagators(domains: Mapping[str, dict[str, Any]]) -> dict[str, Propagator[Any]]:
    propagators = {}
    problems = Problems()
    for name, data in {**_shipped_domains(), **domains}.items():
        with problems.under("signature_domains", name):
            with under("propagator"):
                kind = PROPAGATORS.load(str(data.get("propagator", "standard")))
            propagators[name] = kind(validate(kind.settings_type, data))
    problems.raise_any()
    return propagators


def _modifiers(written: list[dict[str, Any]]) -> list[Rule[Any]]:
    rules = []
    for index, data in enumerate(written):
        with under("modifiers", index):
            if "when" not in data:
                raise setting_error("the key 'when' is required: " + ", ".join(RULES.names()))
            with under("when"):
                kind = RULES.load(str(data["when"]))
            rules.append(kind(validate(kind.settings_type, data)))
    return rules


def _check_domain(name: str, known: Collection[str]) -> None:
    if name not in known:
        cause = unknown("domain", name, known)
        raise setting_error(f"no propagator under signature_domains serves it: {cause}")


def _or_default(given: bool | None, default: bool) -> bool:
    return default if given is None else given
