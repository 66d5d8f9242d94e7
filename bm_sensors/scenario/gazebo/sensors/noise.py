"""Gazebo's Gaussian noise as stage keys.

A reading is the true value, plus white noise about `mean`, plus a bias. The bias is drawn about
`bias_mean` and then given a random sign. With a `dynamic_bias_stddev` σ, which is a driving
density, it then wanders from there, and settles at a standard deviation of σ·√(τ / 2).
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

_GAUSSIAN = ("", "gaussian", "gaussian_quantized")


def axes(parent: Tags, otherwise: Tags | None = None) -> list[Tags]:
    """Return the `<noise>` of x, y and z. Files before SDF 1.6 have one block for all three."""
    if otherwise and not parent:
        return [otherwise]
    return [parent.first(f"{axis}/noise") for axis in "xyz"]


def in_effect(noise: Tags) -> Tags:
    """Return a `<noise>`, or an absent element if its type switches it off."""
    kind = (noise.element.get("type") or noise.element.text_of("type")).lower()
    noise.accept("type", kind)
    if kind in _GAUSSIAN:
        return noise
    if kind != "none":
        noise.remark(f"Gazebo has no noise of the type '{kind}', so there is none")
    noise.take()
    return noise.first()


def per_axis(values: Sequence[float]) -> float | list[float] | None:
    """Return one value if all axes have the same, and None if that is 0."""
    if len(set(values)) > 1:
        return list(values)
    return values[0] or None


def add_noise(keys: Keys, channel: str, noises: Sequence[Tags], unit: float = 1.0) -> None:
    """Add a channel's errors. `noises` has one entry, or one an axis. `unit` is the file's."""
    noises = [in_effect(noise) for noise in noises]

    def each(tag: str) -> list[float]:
        return [noise.number(tag) * unit for noise in noises]

    random = present(
        stddev=per_axis(each("stddev")),
        drift=_drift(noises, channel, unit),
        turn_on_size=per_axis([abs(size) for size in each("bias_mean")]),
        turn_on_stddev=per_axis(each("bias_stddev")),
    )
    if random:
        keys.setdefault("noise", {})[channel] = random
    bias = per_axis(each("mean"))
    if bias:
        keys.setdefault("calibration", {}).setdefault("bias", {})[channel] = bias
    step = per_axis(each("precision"))
    if step:
        keys.setdefault("quantization", {})[channel] = step


def _drift(noises: Sequence[Tags], channel: str, unit: float) -> Keys | None:
    times = [max(noise.number("dynamic_bias_correlation_time"), 0) for noise in noises]
    densities = [noise.number("dynamic_bias_stddev") * unit for noise in noises]
    pairs = zip(densities, times, strict=True)
    steady = per_axis([density * math.sqrt(time / 2) for density, time in pairs])
    if not steady:
        return None
    if len(set(times) - {0}) > 1:
        noises[0].remark(f"every axis of {channel} takes the longest correlation time")
    return {"steady_stddev": steady, "correlation_time": max(times), "start": "turn_on"}


def add_white_noise(keys: Keys, channel: str, stddev: float) -> None:
    """Add the white noise of a Gazebo Classic plug-in to its sensor's own."""
    if not stddev:
        return
    noise = keys.setdefault("noise", {}).setdefault(channel, {})
    own = noise.get("stddev", 0.0)
    if isinstance(own, list):
        noise["stddev"] = [math.hypot(axis, stddev) for axis in own]
    else:
        noise["stddev"] = math.hypot(own, stddev)
