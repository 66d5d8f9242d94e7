"""Writes the Gazebo elements of a robot, for tests of what they are imported as."""

import json
import math

from engines import serialized
from scenarios import ROVER

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import parse_override


def tags(**children):
    """Nested elements. A list repeats its tag."""
    return "".join(
        f"<{tag}>{tags(**item) if isinstance(item, dict) else item}</{tag}>"
        for tag, value in children.items()
        for item in (value if isinstance(value, list) else [value])
    )


def plugin(library, **children):
    return f'<plugin name="p" filename="{library}">{tags(**children)}</plugin>'


def sensor(kind, inside="", on="eye", name="s", **children):
    body = tags(**{"update_rate": 10} | children) + inside
    return f'<gazebo reference="{on}"><sensor name="{name}" type="{kind}">{body}</sensor></gazebo>'


def rays(samples=3, low=-0.1, high=0.1, **more):
    horizontal = {"samples": samples, "min_angle": low, "max_angle": high}
    scan = {"horizontal": horizontal} | more.pop("scan", {})
    return {"scan": scan, "range": {"min": 0.1, "max": 9}, **more}


WHEELS = {"left_joint": "left_wheel_joint", "right_joint": "right_wheel_joint"}
DRIVE = f"<gazebo>{plugin('gz-sim-diff-drive-system', **WHEELS)}</gazebo>"
LIDAR = sensor("gpu_lidar", topic="/scan", lidar=rays(noise={"stddev": 0.02}))
ROBOT = {"urdf": "robot.urdf", "import_sensors": True}


def loader(bench):
    """A function that compiles the entity `r`: a URDF robot with these Gazebo elements."""

    def load(*elements, body=ROVER, robot=None, sensors=None, sets=(), others=None):
        text = body.replace("</robot>", "\n".join(elements) + "</robot>")
        (bench.folder / "robot.urdf").write_text(text)
        path = bench.write({"r": ROBOT | (robot or {})} | (others or {}), sensors)
        return compile_scenario(path, map(parse_override, sets), threads=1)

    return load


def keys(scenario, name="s"):
    return json.loads(scenario.expanded)["sensors"][name]


def motion(scenario):
    return scenario.settings.entities["r"].motion


def notes(scenario):
    return "".join(str(w) for w in scenario.warnings if w.key[-1:] == ("import_sensors",))


def sent(scenario, seconds=0.11):
    """By topic, the first message that its sensors send."""
    codec, messages = codec_in_use(), {}
    steps = math.ceil(seconds * 1e9 / scenario.step)
    for spec, _, data in serialized(scenario, steps, lambda each: not each.on_request, world=False):
        if spec.topic not in messages:
            messages[spec.topic] = codec.deserialize(data, spec.type)
    return messages
