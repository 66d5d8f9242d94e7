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
