"""The signature plug-in of the release's docs, and one that uses the other names that they give."""

from bm_sensors.perception.propagators import Propagator, PropagatorSettings
from bm_sensors.perception.rules import Rule, RuleSettings


class InverseSquare(Propagator):
    settings_type = PropagatorSettings

    def apparent(self, absolute, distance):
        return absolute * (1000 / distance) ** 2


class AloftSettings(RuleSettings):
    above: float = 10.0


class Aloft(Rule):
    settings_type = AloftSettings

    def applies(self, subjects):
        return subjects.position[:, 2] > self.settings.above


class Wet(InverseSquare):
    environment = ("rain_mm_h",)

    def transmission(self, distance, environment):
        return distance * 0 + 1 / environment["rain_mm_h"]


class Fleeing(Rule):
    settings_type = RuleSettings
    states = ("alarmed",)

    def applies(self, subjects):
        return subjects.states["alarmed"] & (subjects.speed > 1) & (subjects.velocity[:, 0] > 0)
