"""Gazebo's ray sensors as a `lidar` or a `range`, and its sonar as a `sonar`."""

from __future__ import annotations

import math

from bm_sensors.scenario.gazebo.sensors.hector import add_errors, read_errors
from bm_sensors.scenario.gazebo.sensors.noise import add_noise, add_white_noise
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

KINDS = ("ray", "gpu_ray", "lidar", "gpu_lidar")
# Gazebo puts a beam at both ends of a scan. Ours does too, unless that is exactly a full circle.
_MAX_SPAN_DEG = 360 - 1e-5
_ROUNDING_DEG = 0.1  # files write 3.1416 or 3.142 for π
_ALL_BITS = 0xFFFFFFFF


def ray_keys(source: GazeboSensor) -> Keys:
    """Return the keys of a LiDAR or, if its plug-in sends `Range`, a range sensor."""
    ray = source.sensor.first("lidar", "ray")
    plugin = source.plugin
    keys = _range_limits(ray, plugin) | visibility_keys(ray)
    # The types without `gpu_` are cast by the physics engine.
    if not source.kind.startswith("gpu"):
        keys["sees"] = "collisions"
    add_noise(keys, "range", [ray.first("noise")])
    if source.published_by("hector"):
        add_errors(keys, "range", read_errors(plugin, axes=1), (0,))
    elif source.published_by("velodyne", "blocklaser", "rosrange"):
        add_white_noise(keys, "range", plugin.number("gaussian_noise"))
    plugin.accept("gaussian_noise", 0)
    plugin.accept("min_intensity", 0)

    horizontal = _fan(ray.first("scan/horizontal"), 640)
    vertical = _fan(ray.first("scan/vertical"), 1)
    for fan in (horizontal, vertical):
        if source.kind == "ray" and fan["samples"] == 1:
            fan |= {"min_deg": 0.0, "max_deg": 0.0}  # Gazebo Classic then ignores the angles
    output = plugin.text("output_type").rpartition("/")[2]
    if output == "Range" or source.published_by("rosrange", "rossonar"):
        return keys | _range(source, horizontal, vertical)
    keys |= {"type": "lidar", "horizontal": horizontal}
    if not plugin and source.sensor.text("topic"):
        keys["scan_and_cloud"] = True
    return keys | _cloud_keys(source, output, vertical)


def visibility_keys(holder: Tags) -> Keys:
    """Return the `<visibility_mask>` of a ray sensor or camera, in decimal or hexadecimal."""
    mask = holder.first("visibility_mask")
    text = mask.take().lower()
    if not text:
        return {}
    try:
        value = int(text, 16 if text.startswith("0x") else 10) & _ALL_BITS
    except ValueError:
        cause = f"<visibility_mask> must be a whole number, not '{text:.80}'"
        raise mask.element.error(cause) from None
    if value == _ALL_BITS:
        return {}
    return {"visibility_mask": value}


def sonar_keys(source: GazeboSensor) -> Keys:
    """Return the keys of Gazebo Classic's sonar, a cone given by its radius at full range."""
    sonar = source.sensor.first("sonar")
    sonar.accept("geometry", "cone")
    far, radius = sonar.number("max", default=1.0), sonar.number("radius", default=0.5)
    return {
        "type": "sonar",
        "fov_deg": min(max(2 * math.degrees(math.atan2(radius, far)), 0.1), 90.0),
        "min_range": sonar.number("min"),
        "max_range": far,
        "sees": "collisions",
    }


def _range_limits(ray: Tags, plugin: Tags) -> Keys:
    """Rays start at the sensor's least range. A plug-in's limits only drop returns."""
    start = ray.number("range/min")
    limits = [limit for limit in (ray.number("range/max"), plugin.number("max_range")) if limit]
    if not limits:
        ray.remark("it has no <range><max>, so it takes the default max_range")
    if ray.number("range/resolution"):
        ray.remark("as in Gazebo, <range><resolution> does not round the ranges")
    return present(
        min_range=max(start, plugin.number("min_range")),
        max_range=min(limits, default=None),
        near_clip=start or None,
    )


def _range(source: GazeboSensor, horizontal: Keys, vertical: Keys) -> Keys:
    """The nearest return of all its rays. The field of view only goes into the message."""
    plugin = source.plugin
    fans = {"horizontal": horizontal, "vertical": vertical}
    spans = [fan["max_deg"] - fan["min_deg"] for fan in fans.values()]
    if source.published_by("hector"):
        fov = min(spans)
    elif source.ros1:
        fov = math.degrees(plugin.number("fov", default=0.05))
    else:
        fov = max(spans)
    radiation = plugin.text("radiation_type", "radiation").lower()
    if radiation not in ("ultrasound", "infrared"):
        radiation = "infrared" if radiation or not source.ros1 else "ultrasound"
    return {"type": "range", "fan": fans, "fov_deg": min(fov, 180), "radiation": radiation}


def _cloud_keys(source: GazeboSensor, output: str, vertical: Keys) -> Keys:
    """The keys of a cloud, or none for a `LaserScan`."""
    plugin = source.plugin
    # The ROS 2 plug-in sends a cloud unless it is told otherwise.
    cloud = output.startswith("PointCloud") or (not output and source.published_by("raysensor"))
    cloud = cloud or source.published_by("velodyne", "blocklaser")
    scan = output == "LaserScan" or source.published_by("roslaser", "rosgpulaser")
    if output == "PointCloud" or source.published_by("blocklaser"):
        plugin.remark("it sends PointCloud2, not PointCloud")
    if cloud or (vertical["samples"] > 1 and not scan):
        keys: Keys = {"vertical": vertical}
        if not plugin:
            keys["cloud"] = {"layout": "gazebo"}
        elif plugin.flag("organize_cloud", default=False):
            keys["cloud"] = {"organized": True}
        return keys
    if vertical["samples"] > 1:
        plugin.remark("a LaserScan holds one level ring, so the vertical beams are left out")
    elif vertical["min_deg"]:
        plugin.remark("a LaserScan is level, so the vertical angle is left out")
    return {}


def _fan(scan: Tags, default: int) -> Keys:
    count = scan.number("samples", default=default) * (scan.number("resolution") or 1)
    samples = max(int(min(count, 1e9) + 1e-6), 1)
    low, high = sorted(math.degrees(scan.number(tag)) for tag in ("min_angle", "max_angle"))
    if samples == 1 or low == high:
        if samples > 1:
            scan.remark(f"its {samples} beams all point one way, so they become one")
        return {"samples": 1, "min_deg": (low + high) / 2, "max_deg": (low + high) / 2}
    if high - low > 360 + _ROUNDING_DEG:
        scan.remark("its beams beyond a full turn are left out")
        step = (high - low) / (samples - 1)
        samples = int(_MAX_SPAN_DEG / step) + 1
        high = low + step * (samples - 1)
    low = max(low, -360)
    return {"samples": samples, "min_deg": low, "max_deg": min(high, low + _MAX_SPAN_DEG, 360)}
