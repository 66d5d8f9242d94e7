"""Signature domains: each entity's absolute signature, and the propagator that serves them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import Problems, setting_error, under, unknown
from bm_sensors.core.resources import share_folder
from bm_sensors.core.settings import Settings, validate
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.perception.propagators import PROPAGATORS, Propagator, PropagatorSettings
from bm_sensors.perception.rules import RULES, Rule, Subjects
from bm_sensors.perception.targets import TargetTable
from bm_sensors.truth.history import History
from bm_sensors.world.perception_settings import SignatureSettings


class RuleFile(Settings):
    modifiers: list[dict[str, Any]]


class Domain:
    """`base` is NaN for an entity that has no signature in it."""

    def __init__(
        self, propagator: Propagator[Any], target_table: TargetTable, switches: list[str]
    ) -> None:
        self.propagator = propagator
        settings: PropagatorSettings = propagator.settings
        blocks = {True: settings.terrain_blocks, False: settings.objects_block}
        # By whether a surface is terrain.
        self.blockers = {
            k for k, own in blocks.items() if (settings.line_of_sight if own is None else own)
        }
        self.base = np.full(len(target_table.members), np.nan)
        self._target_table = target_table
        self._columns = {name: column for column, name in enumerate(switches)}
        self._rules: dict[str, Rule[Any]] = {}
        self._subjects: dict[tuple[str, int], list[int]] = defaultdict(list)
        self._latest: tuple[object, Floats] | None = None

    def add(self, index: int, base: float, rules: list[Rule[Any]]) -> None:
        self.base[index] = base
        keys = [rule.settings.model_dump_json() for rule in rules]
        for position, (key, rule) in enumerate(zip(keys, rules, strict=True)):
            self._rules[key] = rule
            self._subjects[key, keys[:position].count(key)].append(index)

    def absolute(self, truth: History, time: int) -> Floats:
        """Entities that share a modifier are judged together, and once for all observers."""
        if not self._subjects:
            return self.base
        if self._latest is None or self._latest[0] is not truth.bodies(time):
            self._latest = (truth.bodies(time), self._modified(truth, time))
        return self._latest[1]

    def _modified(self, truth: History, time: int) -> Floats:
        signatures, roots = self.base.copy(), self._target_table.roots.at(truth, time)
        speed = np.linalg.norm(roots.velocity, axis=1)
        switches = np.append(truth.switches(time), False)  # for a state that an entity lacks
        for (key, _), members in sorted(self._subjects.items()):
            rule, names = self._rules[key], [self._target_table.members[index] for index in members]
            states = {
                state: switches[[self._columns.get(f"{name}/{state}", -1) for name in names]]
                for state in rule.states
            }
            subjects = Subjects(
                roots.position[members], roots.velocity[members], speed[members], states
            )
            signatures[members] *= np.where(rule.applies(subjects), rule.settings.multiply, 1)
        return signatures


class Signatures:
    def __init__(
        self,
        domains: Mapping[str, dict[str, Any]],
        target_table: TargetTable,
        switches: list[str],
        locator: Locator,
        base: Path,
    ) -> None:
        self._locator, self._base = locator, base
        self.files: dict[Path, list[Rule[Any]]] = {}
        self.states_read: dict[str, set[str]] = defaultdict(set)  # by entity
        self._domains: dict[str, Domain] = {}
        shipped = read_yaml(share_folder() / "config" / "signature_domains.yaml").data
        problems = Problems()
        for name, data in {**shipped, **domains}.items():
            with problems.under("signature_domains", name):
                with under("propagator"):
                    kind = PROPAGATORS.load(str(data.get("propagator", "standard")))
                self._domains[name] = Domain(
                    kind(validate(kind.settings_type, data)), target_table, switches
                )
        problems.raise_any()
        for index, entity in enumerate(target_table.entities):
            for name, signature in entity.settings.signatures.items():
                with problems.under("entities", entity.name, "signatures", name):
                    rules = self._rules(signature, list(entity.settings.states))
                    self.states_read[entity.name].update(*(rule.states for rule in rules))
                    self.domain(name).add(index, signature.base, rules)
        problems.raise_any()

    def domain(self, name: str) -> Domain:
        if name not in self._domains:
            cause = unknown("domain", name, self._domains)
            raise setting_error(f"no propagator under signature_domains serves it: {cause}")
        return self._domains[name]

    def _rules(self, signature: SignatureSettings, states: list[str]) -> list[Rule[Any]]:
        rules = _modifiers(signature.modifiers)
        # A shared file may well name states that only some of its users have.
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
