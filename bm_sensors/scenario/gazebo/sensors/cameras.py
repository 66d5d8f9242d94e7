"""Gazebo's cameras, from colour and depth to stereo and segmentation, as a `camera`."""

from __future__ import annotations

from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.scenario.gazebo.sensors.camera_topics import camera_topics
from bm_sensors.scenario.gazebo.sensors.lenses import lens_keys
from bm_sensors.scenario.gazebo.sensors.noise import add_noise, in_effect
from bm_sensors.scenario.gazebo.sensors.rays import visibility_keys
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor, pose_in
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

_SHORTENED = ("depth", "rgbd", "segmentation", "boundingbox")  # each also with `_camera`
KINDS = (
    *("camera", "multicamera", "wideanglecamera", "wide_angle_camera"),
    *_SHORTENED,
    *(f"{kind}_camera" for kind in _SHORTENED),
)
_ENCODINGS = {
    "rgb8": ("R8G8B8", "RGB_INT8"),
    "bgr8": ("B8G8R8", "BGR_INT8"),
    "mono8": ("L8", "L_INT8"),
    "mono16": ("L16", "L_INT16"),
    "rgb16": ("R16G16B16", "RGB_INT16"),
    **{f"bayer_{tile}8": (f"BAYER_{tile.upper()}8",) for tile in ("rggb", "bggr", "gbrg", "grbg")},
}


def camera_keys(source: GazeboSensor) -> Keys:
    """Return the keys of a camera, with its topics."""
    cameras = _cameras(source)
    camera = cameras[0]
    plugin = source.plugin
    outputs = _outputs(source)
    width = round(camera.number("image/width", default=320))
    height = round(camera.number("image/height", default=240))
    keys: Keys = {"type": "camera", "outputs": outputs, "width": width, "height": height}
    keys["near_clip"] = camera.number("clip/near", default=0.1)
    keys["far_clip"] = camera.number("clip/far", default=100.0)
    keys |= visibility_keys(camera)
    if len(cameras) > 1:
        keys |= _stereo(cameras[0], cameras[1])
        plugin.accept("hack_baseline", keys.get("stereo", {}).get("baseline", 0))
    wide = source.kind.startswith("wide")
    keys |= lens_keys(camera, plugin, (width, height), wide=wide, stereo="stereo" in keys)

    if "color" in outputs:
        keys |= _color(camera)
    if "depth" in outputs:
        keys |= _depth(source, camera, keys)
    if "color" not in outputs:
        del keys["far_clip"]  # max_range says the same
    keys |= _labels(source, camera)
    _check_extras(camera, plugin)
    topics = camera_topics(source, keys, [each.element.get("name") for each in cameras[:2]])
    return keys | present(topics=topics)


def _outputs(source: GazeboSensor) -> list[str]:
    """A depth camera has a cloud, and colour too if a Gazebo Classic plug-in publishes it."""
    if not source.kind.startswith(("depth", "rgbd")):
        return ["color"]
    if source.plugin or source.kind.startswith("rgbd"):
        return ["color", "depth", "points"]
    return ["depth", "points"]


def _cameras(source: GazeboSensor) -> list[Tags]:
    """Its `<camera>` elements from left to right. Only a multicamera reads more than one."""
    if source.kind != "multicamera" or not source.sensor.first("camera"):
        return [source.sensor.first("camera")]
    return sorted(source.sensor.all("camera"), key=lambda camera: -pose_in(camera).position[1])


def _stereo(left: Tags, right: Tags) -> Keys:
    X_LR = pose_in(left).inverse() @ pose_in(right)
    baseline = round(abs(float(X_LR.position[1])), 9)
    if not baseline:
        return {}
    right.take()
    sideways = Pose(X_LR.position * (1, 0, 1), X_LR.rotation).close_to(IDENTITY)
    if not sideways or _settings(left) != _settings(right):
        right.remark("its right camera becomes a copy of the left one, straight beside it")
    return {"stereo": {"baseline": baseline}}


def _settings(camera: Tags) -> list[tuple[str, str]]:
    inside = list(camera.element.walk())[1:]
    return sorted(
        (element.tag, element.text.strip()) for element in inside if element.tag != "pose"
    )


def _color(camera: Tags) -> Keys:
    keys: Keys = {}
    written = camera.first("image/format")
    for encoding, names in _ENCODINGS.items():
        if written.element.text.strip() in names:
            written.take()
            keys["color_encoding"] = encoding
    # Gazebo's noise is a share of the 8-bit scale, at any brightness. After the sRGB curve, shot
    # noise is nearly that, while noise that is even in linear light would flood the shadows.
    noise = in_effect(camera.first("noise"))
    stddev = noise.number("stddev")
    if stddev > 0:
        keys["photon_noise"] = {"full_well": min(max((2 * stddev) ** -2, 1), 1e9)}
    mean = noise.number("mean")
    if mean:
        keys["calibration"] = {"bias": {"color": mean}}
    return keys


def _depth(source: GazeboSensor, camera: Tags, so_far: Keys) -> Keys:
    plugin = source.plugin
    nearest, farthest = so_far["near_clip"], so_far["far_clip"]
    keys: Keys = {key: so_far[key] for key in ("calibration",) if key in so_far}
    camera.accept("image/format", "R_FLOAT32", "R8G8B8")
    camera.accept("depth_camera/output", "depths")
    if plugin:
        nearest = max(nearest, plugin.number("min_depth", "point_cloud_cutoff", default=0.4))
        cutoff = 5.0 if source.published_by("openni") else farthest
        farthest = min(
            farthest, plugin.number("max_depth", "point_cloud_cutoff_max", default=cutoff)
        )
        if plugin.flag("use_depth_16UC1_format", default=False):
            keys["depth_encoding"] = "16UC1"
    else:  # Gazebo Classic adds its noise to colour only
        add_noise(keys, "depth", [camera.first("noise")])
    if source.kind.startswith("rgbd") and camera.first("depth_camera/clip"):
        nearest = max(nearest, camera.number("depth_camera/clip/near", default=0.1))
        farthest = min(farthest, camera.number("depth_camera/clip/far", default=10.0))
    camera.accept("depth_camera/clip/near", nearest)
    camera.accept("depth_camera/clip/far", farthest)
    return keys | {"min_range": nearest, "max_range": farthest}


def _labels(source: GazeboSensor, camera: Tags) -> Keys:
    if source.kind.startswith("segmentation"):
        products = ["semantic"]
        if camera.text("segmentation_type").lower() not in ("", "semantic"):
            products.append("instance")
    elif source.kind.startswith("boundingbox"):
        products = ["boxes_3d" if camera.text("box_type") == "3d" else "boxes_2d"]
    else:
        camera.ignore("segmentation_type", "box_type")
        return {}
    camera.remark("its labels are truth, so they are under /truth/, with the scenario's classes")
    return {"ground_truth": products}


def _check_extras(camera: Tags, plugin: Tags) -> None:
    """The settings that do not change what a pixel sees."""
    camera.ignore("image/anti_aliasing", "trigger_topic")
    plugin.ignore("trigger_topic_name")
    triggered = [holder.flag("triggered", default=False) for holder in (camera, plugin)]
    if any(triggered):
        camera.remark("it has no trigger, and runs at its rate")
    save = camera.first("save")
    if save.element.get("enabled").lower() not in ("true", "1"):
        save.take()


def camera_pose(source: GazeboSensor) -> Pose:
    """Return the left or only camera in its link, looking along +x."""
    X_SC = pose_in(_cameras(source)[0])
    if source.plugin or source.kind == "multicamera":
        return source.pose() @ X_SC
    if not X_SC.close_to(IDENTITY):
        source.sensor.remark("as in new Gazebo, the <pose> inside <camera> does not move it")
    return source.pose()
