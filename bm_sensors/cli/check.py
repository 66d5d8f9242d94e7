"""The commands that inspect a scenario: `check` and `schema`."""

import json
from typing import Annotated, Any

import typer

from bm_sensors.cli.options import (
    Duration,
    ScenarioFile,
    Seed,
    Sets,
    Threads,
    compile_with_flags,
)


def check(
    scenario: ScenarioFile = None,
    seed: Seed = None,
    duration: Duration = None,
    threads: Threads = None,
    sets: Sets = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the reports as JSON.")] = False,
) -> None:
    """Validate a scenario, and describe each of its sensors.

    \b
    Example:
      bm-sensors check robot.yaml

    Each sensor's capability report gives its topic, timing, stages and limits. Nothing is run.
    """
    from bm_sensors.engine.sensor_runner import new_sensor_runners
    from bm_sensors.messages.codec import codec_in_use

    compiled = compile_with_flags(scenario, sets, threads, {"seed": seed, "duration": duration})
    runners = new_sensor_runners(compiled, codec_in_use(), compiled.sensors)
    reports = {name: runner.capability_report() for name, runner in runners.items()}
    if as_json:
        print(json.dumps({"fidelity": compiled.profile.name, "sensors": reports}, indent=2))
    else:
        verdict = f"{compiled.path} is valid, at fidelity {compiled.profile.name}."
        print(*map(_describe, reports.values()), verdict, sep="\n\n")


def schema() -> None:
    """Print the JSON Schema of scenario files.

    \b
    Example:
      bm-sensors schema > scenario.schema.json

    An editor can use it to complete and check keys as you type.
    """
    from bm_sensors.scenario.schema import json_schema
    from bm_sensors.sensors.registry import SENSOR_TYPES

    print(json.dumps(json_schema(SENSOR_TYPES.names()), indent=2))


def _describe(report: dict[str, Any]) -> str:
    """Lay out a capability report, as `--json` prints it, for people to read."""
    triggers = []
    if report["rate"]:
        triggers.append(f"{report['rate']:g} Hz, phase {report['phase']:g} s")
    if report["triggered"]:
        triggers.append("at each event")
    timing = ", and ".join(triggers)
    rows = {
        "publishes": [f"{report['message_type']} on {report['topic']}, in frame {report['frame']}"],
        "timing": [f"{timing}, integration {report['integration_time']:g} s"],
        "calibration": [report["calibration_revision"]],
        "inputs": list(report["inputs"]),
        "extrinsics": _extrinsics(report["frame"], report.get("imu")),
        "reads truth": [", ".join(report["truth_dependencies"])],
        "environment": [", ".join(report["environment_dependencies"]) or "none"],
        "stages": [_stage(stage) for stage in report["stages"]],
        "channels": [", ".join(f"{c['name']} ({c['unit']})" for c in report["channels"])],
        "outputs": [_output(output) for output in report["outputs"]],
        "randomness": list(report["random_behaviour"]) or ["none"],
        "valid for": list(report["validity_envelope"]),
    }
    title = f"{report['name']}: {report['type']}"
    if report["ideal"]:
        title += ", ideal"
    lines = [title]
    for label, texts in rows.items():
        lines += [f"  {label:13}{text}" for text in texts[:1]]
        lines += [f"  {'':13}{text}" for text in texts[1:]]
    return "\n".join(lines)


def _extrinsics(frame: str, imu: dict[str, Any] | None) -> list[str]:
    if imu is None:
        return []
    lines = [f"its IMU is the sensor {imu['sensor']}; rotations are row by row"]
    for key, child, parent in (
        ("sensor_in_imu", frame, imu["frame"]),
        ("imu_in_sensor", imu["frame"], frame),
    ):
        lines.append(f"{child} in {parent}:")
        lines += [f"  {form:10}{imu[key][form]}" for form in ("xyz", "rpy", "rotation")]
    return lines


def _stage(stage: dict[str, Any]) -> str:
    status = "active"
    if stage["reason"]:
        status = f"bypassed ({stage['reason']})"
    if stage["mandatory"]:
        status += ", mandatory"
    return f"{stage['name']:14}{status}"


def _output(output: dict[str, Any]) -> str:
    text = f"{output['name']:13} {output['dtype']}"
    if output["shape"]:
        text += f"[{', '.join(map(str, output['shape']))}]"
    text += f", unit {output['unit']}"
    if output["bounds"]:
        text += ", from {:g} to {:g}".format(*output["bounds"])
    return text
