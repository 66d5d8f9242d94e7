"""The sensors and the motion of an MJCF robot, as keys of the kind that Gazebo's files give.

MJCF has no rates or topics. A sensor gets its type's usual rate, and a topic of its own name.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.formats.description import MjcfCamera, MjcfEquipment, MjcfSensor
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.scenario.gazebo.drives.base import Drive
from bm_sensors.scenario.gazebo.drives.guess import guess_layout
from bm_sensors.scenario.gazebo.drives.imported import ImportedMotion
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError, Wheels
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present, ros_name, unused_name

_RATES = {"camera": 30.0, "lidar": 10.0, "range": 10.0, "magnetometer": 50.0}  # Hz
_OTHER_RATE = 100.0
_ODOMETRY_RATE = 50.0
# By MuJoCo's type, ours and its channel.
_CHANNELS = {
    "gyro": ("imu", "gyro"),
    "accelerometer": ("imu", "accel"),
    "framequat": ("imu", "orientation"),
    "magnetometer": ("magnetometer", "field"),
    "force": ("force_torque", "force"),
    "torque": ("force_torque", "torque"),
    "touch": ("contact", "force"),
    "rangefinder": ("range", "range"),
}
_RAY = Pose.from_rpy(rpy=(0, -math.pi / 2, 0))  # a rangefinder's lies along +z
_ROUND = 0.85  # at least, the least radius of a wheel over its greatest
_MIN_SCAN_RAYS = 8
_CLOSE = 1e-3  # m and rad, within which rangefinders form an even fan
_NEAR_CLIP = 0.01  # m
_MAX_RANGE = 100.0  # m, of a rangefinder without a cutoff


def import_mjcf(robot: GazeboRobot, equipment: MjcfEquipment, found: ImportedMotion) -> None:
    """Add a robot's motion and sensors to `found`, with notes on what differs from MuJoCo."""
    element = Element("mujoco", {}, "", (), equipment.file, 1)
    tags = Tags(element)
    _add_motion(robot, equipment, found, tags)
    for wanted, keys in _Sensors(robot, tags).of(equipment):
        name = unused_name(ros_name(wanted), {*found.sensors, "wheels", "joint_states"})
        rate = _RATES.get(keys["type"], _OTHER_RATE)
        found.sensors[name] = keys | {"rate": rate, "topic": robot.namespaced(name)}, element
    if robot.movable:
        keys = {"type": "joint_state", "parent": robot.entity, "frame": robot.root}
        keys |= {"topic": robot.namespaced("joint_states")}
        found.joint_states = keys | {"rate": _OTHER_RATE, "joints": list(robot.movable)}, element
    noisy = [each.name for each in equipment.sensors if each.kind == "joint" and each.noise]
    if noisy:
        tags.remark(f"one joint_state sensor stands for {', '.join(noisy)}, without their noise")
    found.notes += [f"{equipment.file}: {remark}" for remark in dict.fromkeys(tags.remarks)]


def _add_motion(
    robot: GazeboRobot, equipment: MjcfEquipment, found: ImportedMotion, tags: Tags
) -> None:
    """A free body on driven wheels is a drive. Whatever else can move has dynamics."""
    if equipment.is_free and found.may_drive:
        try:
            drive = _wheeled_base(robot, equipment)
        except UnsupportedError as why:
            tags.remark(f"it takes no cmd_vel, as {why}")
        else:
            if drive:
                found.drive = drive, tags.element
                return
    if equipment.is_free or robot.movable:
        passive = [name for name in equipment.passive if not robot.movable[name].mimic]
        base = "free" if equipment.is_free else "fixed"
        found.dynamics = present(type="dynamics", base=base, passive=passive), tags.element


def _wheeled_base(robot: GazeboRobot, equipment: MjcfEquipment) -> Drive | None:
    wheels = Wheels(robot)
    standing = wheels.on_ground()
    if not set(standing) & set(equipment.actuated):
        return None
    if not all(_is_round(robot, name) for name in standing):
        return None  # such as fins, or limbs without limits
    for carrier in (carrier for name in standing for carrier in wheels.carriers(name)):
        if carrier in equipment.actuated and not wheels.is_swivel(carrier):
            return None  # they are the feet of legs
    layout = guess_layout(wheels)
    return Drive(layout.keys(), _ODOMETRY_RATE) if layout else None


def _is_round(robot: GazeboRobot, name: str) -> bool:
    """Whether what a joint carries reaches about equally far from its axis in all directions."""
    joint = robot.movable[name]
    points: list[Floats] = [np.zeros((1, 3))]
    X_JR = robot.poses[joint.child].inverse()
    carried = {joint.child}
    for each in robot.description.joints:
        if each.parent in carried:
            carried.add(each.child)
    for link in carried:
        for shape in robot.links[link].collisions or robot.links[link].visuals:
            X_JS = X_JR @ robot.poses[link] @ shape.pose
            points.append(X_JS.apply(triangulate(shape.geometry).vertices))
    across = np.linalg.svd(np.array([joint.axis]))[2][1:]
    angles = np.linspace(0, math.tau, 16, endpoint=False)
    reaches = (np.vstack(points) @ across.T @ (np.cos(angles), np.sin(angles))).max(0)
    return bool(reaches.min() > _ROUND * reaches.max())


class _Sensors:
    """Turns MuJoCo's sensors into ours. Those that make one device on a site become one sensor."""

    def __init__(self, robot: GazeboRobot, tags: Tags) -> None:
        self._robot = robot
        self._tags = tags

    def of(self, equipment: MjcfEquipment) -> Iterator[tuple[str, Keys]]:
        """Yield the name that each sensor would like, and its keys."""
        devices: dict[tuple[str, str], list[MjcfSensor]] = defaultdict(list)
        for sensor in equipment.sensors:
            if sensor.kind != "joint":
                kind = _CHANNELS[sensor.kind][0]
                place = f"{sensor.link}/{_stem(sensor)}" if kind == "range" else sensor.site
                devices[kind, place].append(sensor)
        for (kind, _), parts in devices.items():
            if kind == "range":
                yield from self._rangefinders(parts)
            elif kind != "contact" or self._can_feel(parts[0]):
                yield self._on_site(kind, parts)
        for camera in equipment.cameras:
            yield camera.link, self._camera(camera)

    def _can_feel(self, touch: MjcfSensor) -> bool:
        if not self._robot.links[touch.link].collisions:
            self._tags.remark(f"'{touch.name}' is left out, as its body has no collision geom")
            return False
        self._tags.remark("a touch sensor feels with all of its body, not only within its site")
        return True

    def _on_site(self, kind: str, parts: Sequence[MjcfSensor]) -> tuple[str, Keys]:
        first = parts[0]
        name = first.name if len(parts) == 1 else first.site
        keys: Keys = {"type": kind}
        if kind == "contact":
            keys |= self._robot.mount(self._tags, first.link, Pose(), "", name)
        elif kind == "force_torque":
            keys |= self._robot.mount(self._tags, first.link, first.pose, "", ros_name(name))
            # MuJoCo gives the load that the parent puts on the child.
            keys["calibration"] = {"scale": {"force": -1, "torque": -1}}
        else:
            keys |= self._robot.mount(self._tags, first.link, first.pose, first.site, name)
        if kind == "imu":
            keys["orientation"] = any(part.kind == "framequat" for part in parts)
        channels = {_CHANNELS[part.kind][1]: part for part in parts}
        noise = {name: {"stddev": part.noise} for name, part in channels.items() if part.noise}
        channels.pop("orientation", None)
        limits = {name: [-p.cutoff, p.cutoff] for name, p in channels.items() if p.cutoff}
        return name, keys | present(noise=noise, saturation=limits)

    def _rangefinders(self, rays: Sequence[MjcfSensor]) -> Iterator[tuple[str, Keys]]:
        scan = _even_fan(rays)
        if scan:
            pose, keys = scan
            name = _stem(rays[0]) or "scan"
            yield name, {"type": "lidar"} | self._ray_keys(rays[0], pose, name) | keys
            return
        for ray in rays:
            keys = self._ray_keys(ray, ray.pose @ _RAY, ray.name)
            yield ray.name, {"type": "range", "radiation": "infrared"} | keys

    def _ray_keys(self, ray: MjcfSensor, pose: Pose, name: str) -> Keys:
        keys = self._robot.mount(self._tags, ray.link, pose, "", ros_name(name))
        keys |= {"min_range": 0.0, "max_range": ray.cutoff or _MAX_RANGE}
        return keys | present(noise={"range": {"stddev": ray.noise}} if ray.noise else None)

    def _camera(self, camera: MjcfCamera) -> Keys:
        outputs = ["color"] if camera.has_color else []
        if camera.has_depth:
            outputs += ["depth", "points"]
        keys: Keys = {"type": "camera", "outputs": outputs, "near_clip": _NEAR_CLIP}
        keys |= {"width": camera.width, "height": camera.height}
        keys["intrinsics"] = {"fx": camera.fx, "fy": camera.fy, "cx": camera.cx, "cy": camera.cy}
        keys["optical_frame"] = self._robot.add_frame(self._tags, f"{camera.link}_optical")
        return keys | self._robot.mount(self._tags, camera.link, Pose(), "", camera.link)


def _stem(sensor: MjcfSensor) -> str:
    """Its name without the number that `<replicate>` adds."""
    return sensor.name.rstrip("0123456789_-")


def _even_fan(rays: Sequence[MjcfSensor]) -> tuple[Pose, Keys] | None:
    """The pose and keys of a planar scanner, if the rays spread evenly from one point."""
    if len(rays) < _MIN_SCAN_RAYS:
        return None
    starts = np.array([ray.pose.position for ray in rays])
    directions = np.array([ray.pose.rotation[:, 2] for ray in rays])
    across = np.eye(3) - directions[:, :, None] * directions[:, None]
    centre = np.linalg.lstsq(across.sum(0), np.einsum("nij,nj->i", across, starts), rcond=None)[0]
    up = np.linalg.svd(directions, full_matrices=False)[2][2]
    up = up if up[2] >= 0 else -up
    misses = np.einsum("nij,nj->ni", across, starts - centre)
    if max(np.abs(misses).max(), np.abs(directions @ up).max()) > _CLOSE:
        return None
    # It faces the middle of a fan, or the first ray of a full circle.
    forward = directions.mean(0)
    if np.linalg.norm(forward) < _CLOSE:
        forward = directions[0]
    left = np.cross(up, forward) / np.linalg.norm(np.cross(up, forward))
    rotation = np.column_stack((np.cross(left, up), left, up))
    x, y, _ = (directions @ rotation).T
    angles = np.sort((np.arctan2(y, x) + math.pi + _CLOSE) % math.tau - math.pi - _CLOSE)
    if np.ptp(np.diff(angles)) > _CLOSE or np.ptp(angles) < _CLOSE:
        return None
    first, last = np.degrees(angles[[0, -1]]).round(6).tolist()
    inside = round(float(np.linalg.norm(starts - centre, axis=1).max()), 6)
    keys: Keys = {"horizontal": {"samples": len(rays), "min_deg": first, "max_deg": last}}
    return Pose(centre, rotation), keys | present(near_clip=inside or None)
