"""The base controllers of ros2_controllers as a `drive` motion.

Names and defaults follow the ROS distribution, as in that package's `humble`, `jazzy` and `kilted`
branches. A file in ROS 1's layout is read as ros_controllers read it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bm_sensors.core.resources import distribution
from bm_sensors.scenario.gazebo.drives.base import (
    Assumptions,
    Drive,
    DriveSource,
    base_keys,
    connect,
)
from bm_sensors.scenario.gazebo.drives.control import BEFORE_JAZZY, Controller
from bm_sensors.scenario.gazebo.drives.limits import AxisLimits, limit_keys
from bm_sensors.scenario.gazebo.drives.wheels import Wheels, steered, two_sided
from bm_sensors.scenario.gazebo.plugins import check_tf_topic
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present


def is_base(controller: Controller) -> bool:
    """Return whether `read_base` knows its type."""
    return controller.class_name in _BASES


def read_base(controller: Controller, wheels: Wheels, scope: str) -> Drive:
    """Return the drive of a base controller. `scope` prefixes the joints that it names."""
    tags = controller.tags
    # Encoders that count exactly give the same odometry however they are read and averaged.
    tags.ignore("position_feedback", "velocity_rolling_window_size", "wheels_per_side")
    for switch in ("open_loop", "publish_limited_velocity", "publish_cmd"):
        tags.accept(switch, "false")
    check_tf_topic(controller.node, tags)
    return _BASES[controller.class_name](controller, DriveSource(tags, wheels, scope))


def _diff_drive(controller: Controller, source: DriveSource) -> Drive:
    tags = controller.tags
    left, right = (source.rolling(f"{s}_wheel_names", f"{s}_wheel") for s in ("left", "right"))
    layout = two_sided(source.wheels, left, right)
    widening = tags.number("wheel_separation_multiplier", default=1.0)
    if layout.kind == "skid_steer" and widening > 1:
        layout.wheels["scrub"] = widening  # its makers measured that, to make up for it
    both = 1.0
    if controller.is_ros1:
        both = tags.number("wheel_radius_multiplier", default=1.0)
    factors = [tags.number(f"{s}_wheel_radius_multiplier", default=both) for s in ("left", "right")]
    assumed = Assumptions(
        radius=tags.number("wheel_radius"),
        separation=(tags.number("wheel_separation") or layout.wheels["separation"]) * widening,
        base_frame=_base_frame(source),
    )
    if factors != [1, 1]:
        assumed.others["radius_multipliers"] = factors
    motion = base_keys(source, layout, assumed)
    limits = _limits(controller, "linear.x"), _limits(controller, "angular.z")
    motion |= limit_keys(tags, layout.kind, *limits)
    return _on_cmd_vel(controller, source, motion)


def _mecanum(controller: Controller, source: DriveSource) -> Drive:
    """Husarion's controller of the same type has other names, and a differential one's topics."""
    tags = controller.tags
    is_husarions = bool(tags.first("front_left_wheel_name"))
    suffix = "wheel_name" if is_husarions else "wheel_command_joint_name"
    sides = []
    for side in ("left", "right"):
        sides.append([source.rolling(f"{axle}_{side}_{suffix}")[0] for axle in ("front", "rear")])
        for axle, joint in zip(("front", "rear"), sides[-1], strict=True):
            tags.accept(f"{axle}_{side}_wheel_state_joint_name", joint, "")
    layout = two_sided(source.wheels, *sides, omni=True)
    assumed = Assumptions(base_frame=_base_frame(source))
    if is_husarions:
        assumed.radius, assumed.wheelbase, assumed.separation = (
            tags.number(key) * tags.number(f"{key}_multiplier", default=1.0)
            for key in ("wheel_radius", "wheel_separation_x", "wheel_separation_y")
        )
    else:
        assumed.radius = tags.number("kinematics.wheels_radius")
        # Only the sum of the two half lengths counts, so it is shared as the true ones are.
        reach = 2 * tags.number("kinematics.sum_of_robot_center_projection_on_X_Y_axis")
        scale = reach / (layout.wheelbase + layout.wheels["separation"])
        assumed.wheelbase = layout.wheelbase * scale
        assumed.separation = layout.wheels["separation"] * scale
        x, y, yaw = (tags.number(f"kinematics.base_frame_offset.{a}") for a in ("x", "y", "theta"))
        assumed.base_offset = (x, y, yaw)
    motion = base_keys(source, layout, assumed)
    axes = ("linear.x", "angular.z", "linear.y")
    motion |= limit_keys(tags, "omni", *(_limits(controller, axis) for axis in axes))
    if is_husarions:
        return _on_cmd_vel(controller, source, motion)
    has_prefix = distribution() not in BEFORE_JAZZY
    frame = _odometry_frame(controller, has_prefix=has_prefix)
    _state_variances(tags, motion, default=[0.1] * 6)
    # Without a time-out it uses each command for a single update.
    timeout = tags.number("reference_timeout") or 1 / controller.rate
    return _on_reference(controller, source, motion, frame, timeout, stamped=True)


def _steering(controller: Controller, source: DriveSource) -> Drive:
    """The Ackermann, tricycle and bicycle controllers of the steering library."""
    tags, wheels = controller.tags, source.wheels
    steers, drives = ("front", "rear")
    if not tags.flag("front_steering", default=True):
        steers, drives = drives, steers
    steering = source.joints("steering_joints_names", f"{steers}_wheels_names")
    driven = source.rolling("traction_joints_names", f"{drives}_wheels_names")
    layout = steered(wheels, steering, driven, wheels.rolls(driven[0]))
    radii = [f"{role}_wheel{s}_radius" for role in ("traction", drives) for s in ("s", "")]
    assumed = Assumptions(
        radius=tags.number(*radii),
        wheelbase=tags.number("wheelbase"),
        base_frame=_base_frame(source),
    )
    # These only share the turn among the wheels, which roll as the true layout makes them.
    tags.ignore("wheel_track", "front_wheel_track", "rear_wheel_track", "traction_track_width")
    tags.ignore("steering_track_width", f"{steers}_wheels_radius", f"{steers}_wheel_radius")
    tags.accept("reduce_wheel_speed_until_steering_reached", "false")
    motion = base_keys(source, layout, assumed)
    _state_variances(tags, motion)
    frame = _odometry_frame(controller, has_prefix=False)
    timeout = tags.number("reference_timeout", default=1.0) or 1 / controller.rate
    return _on_reference(controller, source, motion, frame, timeout, stamped=False)


def _tricycle(controller: Controller, source: DriveSource) -> Drive:
    """Its one steered wheel is also the driven one."""
    tags, wheels = controller.tags, source.wheels
    driven = source.rolling("traction_joint_name")
    layout = steered(wheels, source.joints("steering_joint_name"), driven, wheels.rolls(driven[0]))
    max_angle = tags.number("steering.max_position")
    if max_angle:
        layout.steering["max_angle"] = min(layout.steering["max_angle"], max_angle)
        tags.accept("steering.min_position", -max_angle)
    layout.steering |= present(max_rate=tags.number("steering.max_velocity") or None)
    radius = tags.number("wheel_radius")
    assumed = Assumptions(
        radius=radius * layout.wheels["radius"] / (wheels.radius(driven[0]) or radius or 1.0),
        wheelbase=tags.number("wheelbase"),
        base_frame=_base_frame(source),
    )
    motion = base_keys(source, layout, assumed)
    # It limits the wheel's own rate, in radians.
    speed, acceleration, deceleration, jerk = (
        tags.number(f"traction.max_{quantity}") * radius or None
        for quantity in ("velocity", "acceleration", "deceleration", "jerk")
    )
    motion |= present(
        max_speed=speed, max_acceleration=acceleration, max_deceleration=deceleration, max_jerk=jerk
    )
    for switch in ("odom_only_twist", "publish_ackermann_command"):
        tags.accept(switch, "false")
    _state_variances(tags, motion)
    timeout = tags.number("cmd_vel_timeout", default=500) / 1000
    frame = _odometry_frame(controller, has_prefix=False)
    is_stamped = _is_stamped(controller, before_jazzy=True)
    topics = controller.node.topic("~/cmd_vel"), controller.node.topic("~/odom")
    connect(motion, source.robot, *topics, frame)
    motion["cmd_vel"] |= _command_keys(is_stamped, timeout)
    return Drive(motion, controller.rate, tags.flag("enable_odom_tf", default=False))


def _on_cmd_vel(controller: Controller, source: DriveSource, motion: Keys) -> Drive:
    """Connect a controller that has the topics of `diff_drive_controller`."""
    tags, node = controller.tags, controller.node
    is_stamped = not controller.is_ros1 and _is_stamped(controller, before_jazzy=True)
    command = "~/cmd_vel" if is_stamped or controller.is_ros1 else "~/cmd_vel_unstamped"
    frame = _odometry_frame(controller, has_prefix=not controller.is_ros1)
    connect(motion, source.robot, node.topic(command), node.topic("~/odom"), frame)
    motion["cmd_vel"] |= _command_keys(is_stamped, tags.number("cmd_vel_timeout", default=0.5))
    _state_variances(tags, motion)
    rate = min(tags.number("publish_rate") or 50.0, controller.rate)
    return Drive(motion, rate, tags.flag("enable_odom_tf", default=True))


def _on_reference(
    controller: Controller,
    source: DriveSource,
    motion: Keys,
    frame: str,
    timeout: float,
    *,
    stamped: bool,
) -> Drive:
    """Connect a controller that obeys `~/reference`. `stamped` is its default before Jazzy."""
    tags, node = controller.tags, controller.node
    is_stamped = _is_stamped(controller, before_jazzy=stamped)
    command = node.topic("~/reference" if is_stamped else "~/reference_unstamped")
    connect(motion, source.robot, command, node.topic("~/odometry"), frame)
    motion["cmd_vel"] |= _command_keys(is_stamped, timeout)
    sends_tf = tags.flag("enable_odom_tf", default=True)
    if node.topic("~/tf_odometry").rpartition("/")[2] != "tf" and sends_tf:
        sends_tf = False
        tags.remark(
            "nothing remaps ~/tf_odometry to /tf, so it sends no transform; "
            "`tf: {odometry: true}` on the entity does"
        )
    return Drive(motion, controller.rate, sends_tf)


def _command_keys(is_stamped: bool, timeout: float) -> Keys:
    return {"type": "twist_stamped" if is_stamped else "twist", "timeout": timeout}


def _is_stamped(controller: Controller, *, before_jazzy: bool) -> bool:
    """From Jazzy on, every command is stamped."""
    tags = controller.tags
    if distribution() in BEFORE_JAZZY:
        return tags.flag("use_stamped_vel", default=before_jazzy)
    if not tags.flag("use_stamped_vel", default=True):
        name = distribution().capitalize()
        tags.remark(f"use_stamped_vel does not exist in {name}, so commands are TwistStamped")
    return True


def _base_frame(source: DriveSource) -> str:
    frame = source.tags.text("base_frame_id")
    if not frame and "base_link" in source.robot.links:
        return "base_link"
    return frame


def _odometry_frame(controller: Controller, *, has_prefix: bool) -> str:
    tags = controller.tags
    frame = tags.text("odom_frame_id") or "odom"
    if not has_prefix:
        return frame
    prefix = tags.text("tf_frame_prefix") or controller.node.namespace
    if prefix and tags.flag("tf_frame_prefix_enable", default=True):
        return f"{prefix.strip('/')}/{frame}"
    tags.ignore("tf_frame_prefix_enable")
    return frame


def _state_variances(tags: Tags, motion: Keys, default: Sequence[float] = ()) -> None:
    """A variance of 0 says that it is unknown, so the drive's own model gives that one."""
    for part in ("pose", "twist"):
        given = tags.all(f"{part}_covariance_diagonal")
        values = [item.element.numbers(None, 1)[0] for item in given if item.take()]
        if given and len(values) != 6:
            raise given[0].element.error(f"{part}_covariance_diagonal must have 6 numbers")
        if any(values or default):
            stated = [value or None for value in values or default]
            motion.setdefault("odometry", {})[f"{part}_variance"] = stated


def _limits(controller: Controller, axis: str) -> AxisLimits:
    """A lower limit that is not given mirrors the upper one."""
    tags = controller.tags
    is_old = controller.is_ros1 or distribution() in BEFORE_JAZZY
    has_switches = is_old or distribution() == "jazzy"

    def limit(quantity: str, *names: str) -> float | None:
        """Return the first of these, if the limits on `quantity` are on."""
        switch = f"{axis}.has_{quantity}_limits"
        is_on = True
        given = [tags.first(f"{axis}.{name}") for name in names]
        values = [abs(item.element.numbers(None, 1)[0]) for item in given if item.take()]
        if has_switches:
            is_on = tags.flag(switch, default=not is_old)
            if not (is_on or tags.first(switch)) and any(values):
                tags.remark(f"without {switch}, that limit is off")
        elif any(values):
            tags.accept(switch, "true")
        elif names[0] == f"max_{quantity}":
            tags.ignore(switch)
        if values and is_on:
            return values[0]
        return None

    speed = limit("velocity", "max_velocity") or None
    reverse_speed = limit("velocity", "min_velocity", "max_velocity")
    acceleration = limit("acceleration", "max_acceleration") or None
    lower_names = ["max_acceleration"]
    if has_switches:
        lower_names.insert(0, "min_acceleration")
    if is_old:
        reverse_acceleration = deceleration = limit("acceleration", *lower_names)
        reverse_deceleration = acceleration
    else:
        reverse_acceleration = limit("acceleration", "max_acceleration_reverse", *lower_names)
        deceleration = limit("acceleration", "max_deceleration") or reverse_acceleration
        reverse_deceleration = limit("acceleration", "max_deceleration_reverse") or acceleration
    tags.accept(f"{axis}.min_acceleration", -(reverse_acceleration or 0))
    jerk = limit("jerk", "max_jerk") or None
    tags.accept(f"{axis}.min_jerk", 0, -tags.number(f"{axis}.max_jerk"))
    if not acceleration:
        reverse_acceleration = deceleration = reverse_deceleration = None
    if not speed:
        reverse_speed = None
    return AxisLimits(
        speed,
        reverse_speed,
        acceleration,
        deceleration,
        reverse_acceleration,
        reverse_deceleration,
        jerk,
    )


_BASES: dict[str, Callable[[Controller, DriveSource], Drive]] = {
    "DiffDriveController": _diff_drive,
    "MecanumDriveController": _mecanum,
    "AckermannSteeringController": _steering,
    "BicycleSteeringController": _steering,
    "TricycleSteeringController": _steering,
    "TricycleController": _tricycle,
}
