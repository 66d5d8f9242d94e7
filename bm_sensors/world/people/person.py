"""The `person` key of an entity: a figure that stands, or walks as its motion moves it."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import file_error, setting_error, under, unknown
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import Positive, Settings, Vector
from bm_sensors.formats.description import Description
from bm_sensors.formats.figure_files import FigureFiles
from bm_sensors.formats.locate import Files
from bm_sensors.formats.meshes.gltf import GLTF_SUFFIXES, buffer_files
from bm_sensors.geometry.animation import Animation, frame_times, new_cycle, times_by_distance
from bm_sensors.geometry.appearance import Material, parse_color
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.person import HEIGHT, SHIRT, STRIDE, person_figure
from bm_sensors.geometry.shapes import Shape
from bm_sensors.geometry.skeleton import Clip, Figure
from bm_sensors.world.floor.settings import true_as_defaults

_GLTF_RPY_DEG = (90.0, 0.0, 90.0)  # glTF's up is +y, and its front +z


class PersonSettings(Settings):
    """A figure whose feet are at the entity's origin, and who faces +x."""

    height: float = Field(default=HEIGHT, ge=0.05, le=10)
    """To which the figure is scaled, m."""
    shirt: (
        Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=3, max_length=3)]
        | None
    ) = None
    """The colour of the shipped person's shirt: red, green and blue from 0 to 1."""
    skin: str | None = None
    """An animated COLLADA or glTF file, in place of the shipped person."""
    walk: str | None = None
    """The name of the skin's walking animation. By default one with `walk` in it, or the first."""
    idle: str | None = None
    """The name of an animation to play at rest. By default it stands as its walk begins."""
    stride: Positive | None = None
    """How far a round of its walk takes it, m. By default as far as its root bone travels, or for
    a walk on the spot 0.74 times `height`."""
    rpy_deg: Vector | None = None
    """Turns the skin upright and towards +x. By default glTF's axes are turned so."""

    @model_validator(mode="after")
    def _fits_the_figure(self) -> PersonSettings:
        if self.skin is None and self.given("walk", "idle", "rpy_deg"):
            raise ValueError("walk, idle and rpy_deg need a skin")
        if self.skin is not None and self.shirt is not None:
            raise ValueError("shirt applies only to the shipped person, and not to a skin")
        return self

    def describe(self, name: str, files: Files, figures: FigureFiles) -> Description:
        """Return the link of the entity `name`. People who differ only in shirts share frames."""
        read: tuple[Path, ...] = ()
        if self.skin is None:
            figure = figures.shared(person_figure, person_figure)
        else:
            with under("skin"):
                path = files.locator.resolve(self.skin, files.base)
                figure = figures.read(path)
                if not figure.clips or not any(len(s.mesh.triangles) for s in figure.skins):
                    raise file_error(path, "a skin needs triangles and an animation")
            read = (path, *buffer_files(path))
        is_gltf = bool(read) and read[0].suffix.lower() in GLTF_SUFFIXES
        key = (figure, self.model_dump_json(exclude={"shirt"}))
        try:
            animation = figures.shared(key, lambda: self._animation(figure, is_gltf))
        except ValueError as error:
            raise setting_error(str(error), "skin") from None
        mesh = animation.mesh
        if self.shirt is not None:
            shirt = Material(parse_color(self.shirt))
            mesh = replace(
                mesh, materials=tuple(shirt if m == SHIRT else m for m in mesh.materials)
            )
        link = Link(name, (Shape("skin", mesh),), (animation.body,))
        return Description((link,), files=read, warnings=figure.notes)

    def _animation(self, figure: Figure, is_gltf: bool) -> Animation:
        """Its cycles at rest and walking, in place, upright and to scale."""
        walks = [clip for clip in figure.clips if "walk" in clip.name.lower()] or figure.clips
        walk = _clip(figure, self.walk, "walk") or walks[0]
        idle = _clip(figure, "stand" if self.skin is None else self.idle, "idle")
        X_EF = self._placement(figure, idle or walk, is_gltf)

        def poses_at(clip: Clip, times: Floats) -> Floats:
            return np.asarray(X_EF @ figure.poses(clip.matrices(figure.nodes, times)))

        times = frame_times(figure, walk.duration)
        times, stride = times_by_distance(times, poses_at(walk, times)[:, figure.root_bone, 0, 3])
        poses = poses_at(walk, times)
        root = poses[:, figure.root_bone, :2, 3]
        progress = np.linspace(0, 1, len(times))[:, None] * (root[-1] - root[0])
        poses[..., :2, 3] -= (progress + (root - progress).mean(0))[:, None]
        stride = self.stride or stride or self.height * STRIDE / HEIGHT
        walking = new_cycle(figure, walk, times, poses, stride)
        if idle is None:
            still = replace(new_cycle(figure, walk, times[:2], poses[:2]), duration=0.0)
            return Animation(figure.skins, (still, walking))
        times = frame_times(figure, idle.duration)
        poses = poses_at(idle, times)
        poses[..., :2, 3] -= poses[0, figure.root_bone, :2, 3].copy()
        return Animation(figure.skins, (new_cycle(figure, idle, times, poses), walking))

    def _placement(self, figure: Figure, clip: Clip, is_gltf: bool) -> Floats:
        """The matrix that stands the figure on z = 0 at its height, as a clip begins."""
        rpy_deg = self.rpy_deg or (_GLTF_RPY_DEG if is_gltf else (0, 0, 0))
        rotation = Pose.from_rpy(rpy=[math.radians(angle) for angle in rpy_deg]).rotation
        start = np.zeros(1)
        [pose] = figure.poses(clip.matrices(figure.nodes, start))
        parts = [skin.vertices(pose, clip.morph_weights(skin, start)[0]) for skin in figure.skins]
        heights = np.vstack(parts) @ rotation[2]
        if not np.ptp(heights) > 0:
            raise ValueError("the figure has no height; set rpy_deg")
        scale = self.height / np.ptp(heights)
        X_EF = np.eye(4)
        X_EF[:3, :3] = rotation * scale
        X_EF[2, 3] = -heights.min() * scale
        return X_EF


def _clip(figure: Figure, name: str | None, key: str) -> Clip | None:
    clips = {clip.name: clip for clip in figure.clips}
    if name is not None and name not in clips:
        raise setting_error(unknown("animation", name, clips), key)
    return None if name is None else clips[name]


Person = Annotated[
    PersonSettings | None,
    BeforeValidator(true_as_defaults, json_schema_input_type=PersonSettings | bool | None),
]
