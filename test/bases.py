"""Wheeled robots as URDF, for the tests of imported drives. Every wheel has a radius of 0.1 m."""

import json
import warnings

import gazebo_files
import numpy as np
from scenarios import by_sensor

from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation

TYRE = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'


def plugin(library, **children):
    return f"<gazebo>{gazebo_files.plugin(library, **children)}</gazebo>"


def wheel(name, x, y, axis="0 1 0", parent="base_link", shape=TYRE, more="", kind="continuous"):
    ends = f'<parent link="{parent}"/><child link="{name}"/><origin xyz="{x} {y} 0"/>'
    joint = f'<joint name="{name}" type="{kind}">{ends}<axis xyz="{axis}"/>{more}</joint>'
    return f'<link name="{name}">{shape}</link>{joint}'


def knuckle(name, x, y, axis="0 0 1", more=""):
    limit = '<limit lower="-1" upper="1" effort="9" velocity="20"/>'
    return wheel(name, x, y, axis, shape="", more=limit + more, kind="revolute")


def pair(left="0 1 0", right="0 1 0", x=0, **keys):
    """The wheels `l` and `r`, 0.4 m apart."""
    return wheel("l", x, 0.2, left, **keys) + wheel("r", x, -0.2, right, **keys)


def robot(*parts, mass=5):
    base = f'<link name="base_link"><inertial><mass value="{mass}"/></inertial></link>'
    return '<robot name="r">' + "\n".join((base, *parts)) + "</robot>"


SIDEWAYS = wheel("l", -0.2, 0, "-1 0 0") + wheel("r", 0.2, 0, "-1 0 0")  # it faces along y
# Axles 0.6 m apart and 0.4 m wide, about the root link.
FOUR = "".join(
    wheel(axle + side, x, y)
    for axle, x in (("f", 0.3), ("r", -0.3))
    for side, y in (("l", 0.2), ("r", -0.2))
)


def car(x=0.6, steering_axis="0 0 1"):
    """The fixed wheels `l` and `r` at the root link, and steered ones `x` ahead of them."""
    text = pair()
    for side, y in (("l", 0.2), ("r", -0.2)):
        text += knuckle(f"s{side}", x, y, steering_axis) + wheel(
            f"f{side}", 0, 0, parent=f"s{side}"
        )
    return text


TRICYCLE = pair() + knuckle("s", 0.6, 0) + wheel("f", 0, 0, parent="s")
# One virtual wheel for each axle, which the real ones mimic.
BICYCLE = (
    wheel("rear", 0, 0, shape="")
    + pair(more='<mimic joint="rear"/>')
    + knuckle("s", 0.6, 0)
    + knuckle("sl", 0.6, 0.2, more='<mimic joint="s"/>')
)


def controllers(kind, rate=100, others=None, **parameters):
    """A parameter file's text, in which the controller is called `base`."""
    manager = {"update_rate": rate, "base": {"type": kind}}
    nodes = {"/**/controller_manager": manager, "/**/base": parameters} | (others or {})
    return json.dumps({name: {"ros__parameters": keys} for name, keys in nodes.items()}, indent=1)


class Imported:
    """A robot with `import_sensors`, as the entity `r`."""

    def __init__(self, bench, *parts, control=None, mass=5, **entity):
        (bench.folder / "robot.urdf").write_text(robot(*parts, mass=mass))
        if control is not None:
            (bench.folder / "control.yaml").write_text(control)
        self.path = bench.write({"r": {"urdf": "robot.urdf", "import_sensors": True} | entity})
        self.scenario = compile_scenario(self.path, threads=1)
        self.entity = self.scenario.settings.entities["r"]
        self.motion = self.entity.motion
        self.notes = "\n".join(w.cause for w in self.scenario.warnings if "carried" in w.cause)

    def simulation(self, **overrides):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            return Simulation(self.path, overrides=overrides, threads=1)

    def twists(self, linear=0.0, angular=0.0, lateral=0.0, seconds=0.7):
        """The root link's true twist after a steady command, and the one that odometry reports."""
        command = {"t": 0, "linear": linear, "angular": angular, "lateral": lateral}
        overrides = {"entities.r.motion.commands": [command], "duration": seconds, "step": 0.05}
        simulation = self.simulation(**overrides)
        reported = by_sensor(simulation.run())["r/odom"].twist[-1]
        state = simulation.true_state("r")
        x, y, _ = state.rotation.T @ state.velocity
        return np.array((x, y, state.angular_velocity[2])), reported
