"""Lists the names that users rely on, as the `bm_sensors` on the path has them.

A release's `names.json` is this script's output, with that release's tree in PYTHONPATH:

    python test/releases/public_names.py test/releases/RELEASE > test/releases/RELEASE/names.json

Each function returns groups of names, such as the flags of each command. A later release may add
groups and names, but must keep these.
"""

import dataclasses
import inspect
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import typer
from mcap.reader import make_reader
from typer.testing import CliRunner

from bm_sensors import simulation as api
from bm_sensors.cli.main import app
from bm_sensors.core.resources import share_folder
from bm_sensors.ros.launching import ARGUMENTS
from bm_sensors.ros.options import SensorParameters, WorldParameters

# The docs call these internal. They pass between the nodes of one run, which have one version.
INTERNAL_MESSAGES = ("SensorStatus.msg", "WorldStatus.msg", "RecordedMessage.msg")


def invoke(*words, status=0):
    """Run a `bm-sensors` command in this process, and return what it printed."""
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def commands(release):
    """The flags of each command."""
    groups = {}
    for name, command in typer.main.get_command(app).commands.items():
        groups[name] = []
        for parameter in command.params:
            flags = [flag for flag in parameter.opts if flag.startswith("-")]
            groups[name] += [*flags, *parameter.secondary_opts]
    return groups


def scenario_keys(release):
    """The keys of each mapping in the JSON Schema, and the words that are valid as their values."""
    schema = json.loads(invoke("schema"))
    groups = defaultdict(set)

    def visit(node, path, parent):
        if not isinstance(node, dict):
            return
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        for alternative in node.get("anyOf", []) + node.get("oneOf", []):
            visit(alternative, path, parent)
        for word in node.get("enum", []):
            groups[parent].add(f"{path.removeprefix(parent + '.')}={word}")
        visit(node.get("items"), path, parent)
        visit(node.get("additionalProperties"), f"{path}.*", parent)
        properties = node.get("properties", {})
        if "const" in properties.get("type", {}):
            path += f"({properties['type']['const']})"
        for key, value in properties.items():
            groups[path].add(key)
            visit(value, f"{path}.{key}", path)

    visit(schema, "scenario", "")
    return groups


def devices(release):
    """The devices of the catalogue."""
    table = invoke("devices").partition("\n\n")[0]
    return {"devices": [row.split()[0] for row in table.splitlines()]}


def nodes(release):
    """The arguments of the launch file, and the parameters of each node."""
    return {
        "sim.launch.py": ARGUMENTS,
        "world_node": WorldParameters.model_fields,
        "sensor_node": SensorParameters.model_fields,
    }


def interfaces(release):
    """The fields and constants of each message and service, with their places and types."""
    groups = {}
    for path in [*share_folder().glob("msg/*.msg"), *share_folder().glob("srv/*.srv")]:
        if path.name not in INTERNAL_MESSAGES:
            lines = [line.partition("#")[0].split() for line in path.read_text().splitlines()]
            fields = [":".join(words) for words in lines if words]
            groups[path.name] = [f"{place}:{field}" for place, field in enumerate(fields)]
    return groups


def measurements(release):
    """The arrays of each sensor type's measurements, with their numbers of axes."""
    groups = defaultdict(set)
    simulation = api.Simulation(release / "every_sensor.yaml", threads=1)
    for measurement in simulation.run():
        names = groups[measurement.sensor]
        names.update(f"values.{key}:{value.ndim}" for key, value in measurement.values.items())
        names.update(f"variance.{key}" for key in measurement.variance)
    return groups


def python_api(release):
    """What the API's module exports, and the parameters of its methods with their places."""
    methods = "__init__ command actuate set_state inject switch transmit true_state"
    groups = {"bm_sensors.simulation": api.__all__}
    groups["Capability"] = [field.name for field in dataclasses.fields(api.Capability)]
    for method in methods.split():
        groups[method] = []
        parameters = inspect.signature(getattr(api.Simulation, method)).parameters.values()
        for place, parameter in enumerate(parameters):
            if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                groups[method].append(f"{place}:{parameter.name}")
            elif parameter.kind == parameter.KEYWORD_ONLY:
                groups[method].append(parameter.name)
    return groups


def capabilities(release):
    """The fields that `check --json` prints for each sensor."""
    printed = json.loads(invoke("check", release / "every_sensor.yaml", "--json"))
    return {"top": printed, **printed["sensors"]}


def recordings(release):
    """The files, manifest keys, topics and message types of two recordings."""
    groups = defaultdict(set)
    scenarios = {"demo": [], "every_sensor": [release / "every_sensor.yaml"]}
    for name, scenario in scenarios.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            invoke("record", *scenario, "-o", folder, "--duration", 0.1, "--ideal")
            groups["files"].update(str(path.relative_to(folder)) for path in folder.rglob("*.*"))
            groups["manifest"].update(json.loads((folder / "manifest.json").read_text()))
            for bag in folder.glob("*/*.mcap"):
                with bag.open("rb") as file:
                    summary = make_reader(file).get_summary()
                for channel in summary.channels.values():
                    message_type = summary.schemas[channel.schema_id].name
                    groups[f"{name}/{bag.stem}"].add(f"{channel.topic}:{message_type}")
    return groups


KINDS = (
    commands,
    scenario_keys,
    devices,
    nodes,
    interfaces,
    measurements,
    python_api,
    capabilities,
    recordings,
)


def _compact(groups):
    """One entry for all groups that have the same names, as many mappings of the sensors do."""
    by_names = defaultdict(list)
    for group, names in sorted(groups.items()):
        by_names[" ".join(sorted(names))].append(group)
    return {" ".join(alike): names for names, alike in by_names.items()}


if __name__ == "__main__":
    listing = {kind.__name__: _compact(kind(Path(sys.argv[1]))) for kind in KINDS}
    print(json.dumps(listing, indent=1))
