"""The models that a scenario's perception sensors share."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import Problems, setting_error, under, unknown
from bm_sensors.formats.locate import Locator
from bm_sensors.perception.light import Emitter, LightHandler, LightHandlerSettings
from bm_sensors.perception.radio import RadioChannel
from bm_sensors.perception.signatures import Signatures
from bm_sensors.perception.targets import TargetTable
from bm_sensors.scene.scene import Scene
from bm_sensors.world.clocks import Correction
from bm_sensors.world.model import WorldModel


class PerceptionModels:
    """`corrections` is the way back to the world, which applies them from its next step."""

    def __init__(
        self,
        model: WorldModel,
        scene: Scene,
        domains: Mapping[str, dict[str, Any]],
        handlers: Mapping[str, LightHandlerSettings],
        radios: tuple[str, ...],
        locator: Locator,
        base: Path,
    ) -> None:
        self.target_table = TargetTable(model, scene)
        self.switches = list(model.switches)
        self.signatures = Signatures(domains, self.target_table, self.switches, locator, base)
        self.radio_channel = RadioChannel(radios)
        self.corrections: list[Correction] = []

        emitters: dict[str, list[Emitter]] = {name: [] for name in handlers}
        problems = Problems()
        for entity in self.target_table.entities:
            for name, settings in sorted(entity.settings.light_emitters.items()):
                with problems.under("entities", entity.name, "light_emitters", name):
                    if settings.handler not in handlers:
                        raise setting_error(_no_handler(settings.handler, handlers), "handler")
                    with under("link"):
                        link = model.link_of(entity, settings.link)
                    rays = handlers[settings.handler].reflection_rays
                    emitters[settings.handler].append(
                        Emitter(f"{entity.name}/{name}", settings, model, link, rays)
                    )
        for name, handler in handlers.items():
            with problems.under("light_handlers", name):
                scene.check_layers(handler.layers)
        problems.raise_any()
        self._handlers = {
            name: LightHandler(handlers[name], emitters[name], scene) for name in handlers
        }

    def light_handler(self, name: str) -> LightHandler:
        if name not in self._handlers:
            raise setting_error(_no_handler(name, self._handlers), "handler")
        return self._handlers[name]


def _no_handler(name: str, known: Mapping[str, object]) -> str:
    return "under light_handlers, " + unknown("handler", name, known)
