"""A colour, depth or stereo camera, rendered by casting a ray through each pixel.

The optical frame has z forward, x right and y down. Each row is cast from where the camera is at
the middle of that row's exposure, at targets where they then are, and each pixel along the ray that
the lens gives it. Depth, labels and, unless it is averaged, colour all come from that one cast.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.time import SECOND
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.interfaces import Annotating, Imaging, RayCasting
from bm_sensors.pipeline.request import MAIN_TOPIC
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, Sensor, SensorContext, Signals
from bm_sensors.sensors.camera.imager import Imager
from bm_sensors.sensors.camera.rays import CENTRE, CameraRays
from bm_sensors.sensors.camera.settings import CameraSettings
from bm_sensors.sensors.camera.shading import Shader
from bm_sensors.sensors.camera.truth import CameraTruth
from bm_sensors.sensors.camera.view import Picture, View
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor

_MAX_PIXELS = 2**26
_MAX_RAYS_A_SECOND = 10_000_000_000
_LUMINANCE = np.array([[0.2126, 0.7152, 0.0722]], np.float32)  # ITU-R BT.709
_NEEDS = {
    "color": ("color_encoding", "gamma", "shadows", "supersampling", "photon_noise", "environment"),
    "depth": ("depth_encoding", "min_range", "max_range", "depth_noise"),
}
_OF_COLOR = ("nominal_time", "gain_db", "motion_blur")  # the keys of `exposure` that depth ignores


class Camera(Sensor[CameraSettings], RayCasting, Imaging, Annotating):
    """A channel that nobody takes holds a placeholder, and its signals lack `made_CHANNEL`."""

    largest_block = 1
    datasheet = Datasheet(truth_dependencies=("pose", "static scene", "poses of moving bodies"))

    def __init__(self, settings: CameraSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        context.scene.check_layers(settings.layers)
        self._pixels = pixels = settings.width * settings.height
        if pixels > _MAX_PIXELS:
            raise setting_error(f"{pixels:,} pixels is more than {_MAX_PIXELS:,}", "width")
        rays = pixels * settings.supersampling**2
        if (load := rays * settings.rate) > _MAX_RAYS_A_SECOND:
            cause = f"{load:,.0f} rays a second is more than the limit, {_MAX_RAYS_A_SECOND:,}"
            raise setting_error(cause, "rate")
        self._rig, self._imager = CameraRays(settings, context), Imager(settings)
        self.lens, self.housing = self._rig.lens, self._rig.housings[0]
        self.capture_share = min((self._imager.length + 0.5) * settings.rate / SECOND, 1)
        if settings.axes != "optical":
            self.data_frame = (settings.optical_frame or f"{context.name}_optical", self._rig.X_SC)

        self._shader = None
        self._planes = 1 if settings.color_encoding.startswith("mono") else 3
        self._eyes = ("color", "right_color") if settings.stereo else ("color",)
        channels, suffixes = [], []
        if "color" in settings.outputs:
            self._shader = Shader(settings, context, self._rig)
            values = len(self._eyes) * self._planes * pixels
            channels.append(Channel("color", "1", rays=values, dtype="float32"))
            suffixes.append("image_raw")
        if "depth" in settings.outputs:
            reach = (settings.min_range, settings.max_range)
            channels.append(Channel("depth", "m", rays=pixels, dtype="float32", reach=reach))
            suffixes.append("depth")
        suffixes += [
            "camera_info",
            *(["right/image_raw", "right/camera_info"] * bool(settings.stereo)),
        ]
        if "depth" in settings.outputs and "depth/camera_info" in settings.topics:
            suffixes.append("depth/camera_info")
        self.channels, self.main, self.extra_topics = (
            tuple(channels),
            suffixes[0],
            tuple(suffixes[1:]),
        )
        for suffix in settings.topics:
            with under("topics", suffix):
                if suffix not in suffixes:
                    raise setting_error(f"this camera has only {', '.join(suffixes)}")
        self.annotations = tuple(dict.fromkeys(settings.ground_truth))
        self._labeller = CameraTruth(settings, context, self._rig)
        self._picture: Picture | None = None  # the latest, from where the camera really is
        self._describe()

    @property
    def topic(self) -> str:
        return self.topic_of(self.main)

    def topic_of(self, suffix: str) -> str:
        named: dict[str, str] = {str(key): topic for key, topic in self.settings.topics.items()}
        return named.get(suffix, f"{self.settings.topic or self.context.name}/{suffix}")

    def prepare(self) -> None:
        self._rig.prepare([CENTRE, *(place for place, _ in self._imager.passes())])

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        color = self._shader is not None and self._taken(captures, "image_raw", "right/image_raw")
        depth = "depth" in self.settings.outputs and self._taken(captures, "depth")
        labels = bool(captures.request.annotations)
        shares_cast = color and self._imager.passes() == [(CENTRE, 0.5)]
        signals: Signals = {
            "color": np.zeros((1, 1), np.float32),
            "depth": np.broadcast_to(np.float32(np.nan), (1, self._pixels)),
        }
        eye, picture = self._rig.eyes(mount)[0], None
        times = self._imager.row_times(int(captures.start[0]), captures.length)
        if depth or labels:
            picture = Picture(truth, eye, times, self.settings.width, labels)
        if mount is self.mount:
            self._picture = picture
        asked = self._for_shading() if shares_cast else {"surfaces": labels}
        shape = (1 + self._is_foggy, len(self._eyes), 3, self._pixels if color else 0)
        light = np.zeros(shape, np.float32)
        for rows in self._rig.bands:
            view = None
            if picture or shares_cast:
                view = self._rig.look(truth, eye, times, CENTRE, rows, **asked)
                if picture:
                    picture.add(rows, view.hits)
            if color:
                self._expose(truth, mount, captures, rows, view if shares_cast else None, light)
        if picture and depth:
            signals["depth"] = picture.distance.reshape(1, -1) * self._rig.along_axis
            signals["made_depth"] = signals["incidence"] = picture.incidence.reshape(1, -1)
        if color:
            signals |= self._developed(light)
            signals["made_color"] = signals["color"]
        return signals

    def apply_environment(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        # Each ray is fogged before a pixel averages them, so `sense` has done the sums.
        return signals | {"color": signals["hazy"]} if "hazy" in signals else signals

    def add_noise(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        signals, imager, key = dict(signals), self._imager, self.context.key
        if self.settings.photon_noise and "made_color" in signals:
            random = key.child("noise", "color", "photons", captures.first).generator()
            signals["color"] = imager.with_photon_noise(signals["color"], random)
        if self.settings.depth_noise and "made_depth" in signals:
            random = key.child("noise", "depth", "scene", captures.first).generator()
            seen = signals["depth"], signals["incidence"]
            signals["depth"] = imager.with_depth_noise(*seen, float(self.lens.K[0, 0]), random)
        return signals

    def annotate(
        self, name: str, signals: Signals, truth: History, mount: Anchor, captures: Captures
    ) -> Signals:
        assert self._picture is not None
        middle = int(captures.start[0]) + captures.length // 2
        return self._labeller.product(name, self._picture, middle)

    def outputs(self) -> tuple[Output, ...]:
        shape = (self.settings.height, self.settings.width)
        images = [Output(eye, "1", "uint8", (*shape, self._planes), (0, 255)) for eye in self._eyes]
        depths = [Output("depth", "m", "float32", shape)] * ("depth" in self.settings.outputs)
        return (*(images if self._shader else ()), *depths)

    def values(self, signals: Signals, captures: Captures) -> Signals:
        shape, values = (1, self.settings.height, self.settings.width), {}
        if "made_color" in signals:
            planes = signals["color"].reshape(len(self._eyes), self._planes, -1)
            for name, eye in zip(self._eyes, planes, strict=True):
                values[name] = self._imager.levels(eye).reshape(*shape, -1)
        if "made_depth" in signals:
            values["depth"] = signals["depth"].reshape(shape)
        return values

    def _taken(self, captures: Captures, *suffixes: str) -> bool:
        names = (MAIN_TOPIC if suffix == self.main else suffix for suffix in suffixes)
        return any(map(captures.request.takes, names))

    def _for_shading(self) -> dict[str, bool]:
        assert self._shader is not None
        triangles = self._shader.palette.needs_triangles
        return {"normals": True, "surfaces": True, "triangles": triangles}

    @property
    def _is_foggy(self) -> bool:
        return (
            bool(self.datasheet.weather_dependencies) and "environment" not in self.settings.bypass
        )

    def _expose(
        self,
        truth: History,
        mount: Anchor,
        captures: Captures,
        rows: slice,
        left: View | None,
        light: Floats,
    ) -> None:
        """Add one band to `light` (clear and hazy, eyes, 3, pixels).

        `left` is the left eye's only view of the band, if that has been made.
        """
        assert self._shader is not None
        visibility = 0.0
        if self._is_foggy:
            visibility = float(truth.environment("visibility", captures.start)[0])
        band = light[..., rows.start * self.settings.width : rows.stop * self.settings.width]
        for index, eye in enumerate(self._rig.eyes(mount)):
            for place, share in self._imager.passes():
                times = self._imager.row_times(int(captures.start[0]), captures.length, share)
                view = None if index else left
                view = view or self._rig.look(truth, eye, times, place, rows, **self._for_shading())
                self._shader.add(view, band[:, index], visibility)
        band[..., self._rig.blind(rows)] = 0

    def _developed(self, light: Floats) -> Signals:
        """`color`, and `hazy` where fog applies."""
        images: Floats = _LUMINANCE @ light if self._planes == 1 else light
        if (factor := self._imager.brightness / len(self._imager.passes())) != 1:
            images *= np.float32(factor)
        return dict(zip(("color", "hazy"), images.reshape(len(images), 1, -1), strict=False))

    def _describe(self) -> None:
        """For the capability report, and the compiler's warnings."""
        settings, lens = self.settings, self.lens
        noises = {
            "color: shot and read noise": bool(self._shader and settings.photon_noise),
            "depth: noise and holes that depend on the scene": bool(
                "depth" in settings.outputs and settings.depth_noise
            ),
        }
        random = tuple(line for line, given in noises.items() if given)
        self.datasheet = replace(
            self.datasheet, randomness=() if "noise" in settings.bypass else random
        )
        self.datasheet = replace(
            self.datasheet, own_stages=("saturation", "noise") if random else ("saturation",)
        )
        if self._shader and settings.environment.fog:
            self.datasheet = replace(self.datasheet, weather_dependencies=("visibility",))
        (fx, _, cx), (_, fy, cy) = lens.K[:2]
        unused = settings.extrinsics and settings.axes != "imu"
        self.datasheet = replace(
            self.datasheet,
            envelope=(
                f"{lens.width} × {lens.height} pixels, {lens.model}",
                f"fx {fx:g}, fy {fy:g}, cx {cx:g}, cy {cy:g}",
                self._imager.describe(),
                "diffuse surfaces in direct and ambient light: colour is not photoreal",
                *self.housing.describe(),
                *(["its extrinsics are not applied, as axes is not imu"] if unused else []),
            ),
        )
        self.warnings = (*(self._shader.palette.warnings if self._shader else ()), *self._advice())

    def _advice(self) -> Iterator[str]:
        settings = self.settings
        for output, keys in _NEEDS.items():
            given = settings.given(*keys)
            given += settings.exposure.given(*_OF_COLOR) if output == "color" else []
            if given and output not in settings.outputs:
                yield f"{', '.join(given)}: no effect without {output} among the outputs"
        if settings.intrinsics and (size := settings.intrinsics.size):
            height = settings.width * size[1] / size[0]
            if abs(height - settings.height) > 1:
                yield (
                    f"its intrinsics are for {size[0]} × {size[1]} pixels, so the image is "
                    f"stretched; a height of {height:.0f} keeps its shape"
                )
        if blind := self.lens.blind_share():
            yield (
                f"the lens model turns back inside the image, so about {max(blind, 0.01):.0%} of "
                "the pixels have no ray, and are black"
            )
