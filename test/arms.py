"""A small arm as URDF, for the tests of joint controllers. Gravity does not turn its joints."""

import numpy as np
from bases import robot
from scenarios import by_sensor

INERTIA = 0.5  # of each link about its joint, kg·m²


def joint(name, parent="base_link", kind="revolute", more="", inertia=INERTIA, axis="0 0 1"):
    tensor = f'<inertia ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"/>'
    link = f'<link name="{name}"><inertial><mass value="1"/>{tensor}</inertial></link>'
    ends = f'<parent link="{parent}"/><child link="{name}"/><origin xyz="0 0 0.5"/>'
    limit = '<limit lower="-2" upper="2" effort="50" velocity="3"/>'
    return (
        f'{link}<joint name="{name}" type="{kind}">{ends}<axis xyz="{axis}"/>{limit}{more}</joint>'
    )


# Both turn on the base, so that neither disturbs the other. `b` has no end stops.
JOINTS = joint("a") + joint("b", kind="continuous")
FIXED = {"type": "dynamics", "base": "fixed"}


def arm(bench, controllers, motion=None, parts=JOINTS, step=0.01, **keys):
    """A simulation of the entity `r`, whose joints the sensor `j` reads every millisecond."""
    (bench.folder / "arm.urdf").write_text(robot(parts))
    entity = {"urdf": "arm.urdf", "joint_controllers": controllers, "motion": motion, **keys}
    sensors = {"j": {"type": "joint_state", "parent": "r", "rate": 1000}}
    return bench.simulation({"r": entity}, sensors, step=step)


def watch(simulation, seconds):
    """The times, positions and velocities that `j` reads in the coming seconds."""
    samples = by_sensor(simulation.advance(seconds))["j"]
    return np.array(samples.stamp) / 1e9, samples.position, samples.velocity


def ros2_control(plugin="gz_ros2_control/GazeboSimSystem", parameters="", **joints):
    """A <ros2_control> element. Each joint has its command interfaces, and reads `position`."""
    text = f"<hardware><plugin>{plugin}</plugin>{parameters}</hardware>"
    for name, commands in joints.items():
        interfaces = [f'<command_interface name="{mode}"/>' for mode in commands.split()]
        states = {"position", *commands.split()}
        interfaces += [f'<state_interface name="{mode}"/>' for mode in sorted(states)]
        text += f'<joint name="{name}">{"".join(interfaces)}</joint>'
    return f'<ros2_control name="h" type="system">{text}</ros2_control>'


def _segment(name, parent, xyz, limits, shape=""):
    tensor = '<inertia ixx="0.004" iyy="0.004" izz="0.001" ixy="0" ixz="0" iyz="0"/>'
    inertial = f'<inertial><origin xyz="0 0 -0.1"/><mass value="0.3"/>{tensor}</inertial>'
    ends = f'<parent link="{parent}"/><child link="{name}"/><origin xyz="{xyz}"/>'
    limit = f'<limit lower="{limits[0]}" upper="{limits[1]}" effort="30" velocity="20"/>'
    hinge = f'<joint name="{name}" type="revolute">{ends}<axis xyz="0 1 0"/>{limit}</joint>'
    return f'<link name="{name}">{inertial}{shape}</link>{hinge}'


LEG_JOINTS = [f"{part}{leg}" for leg in range(4) for part in ("hip", "knee")]


def quadruped(*parts):
    """A robot of 8.4 kg with legs of twice 0.2 m, whose knees cannot straighten."""
    foot = '<collision><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.02"/></geometry>'
    legs = ""
    for leg, (x, y) in enumerate([(0.2, 0.1), (0.2, -0.1), (-0.2, 0.1), (-0.2, -0.1)]):
        legs += _segment(f"hip{leg}", "trunk", f"{x} {y} 0", (-1.5, 3))
        legs += _segment(f"knee{leg}", f"hip{leg}", "0 0 -0.2", (-2.4, -0.8), foot + "</collision>")
    tensor = '<inertia ixx="0.03" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/>'
    trunk = f'<link name="trunk"><inertial><mass value="6"/>{tensor}</inertial></link>'
    hardware = ros2_control(**dict.fromkeys(LEG_JOINTS, "effort"))
    return f'<robot name="dog">{trunk}{legs}{hardware}{"".join(parts)}</robot>'
