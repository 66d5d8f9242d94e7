"""A compiled scenario is a description, which any number of runs can share."""

import dataclasses
import shutil

import numpy as np
import pytest
from scenarios import PLACE, ROOT, Bench, busy_world, every_sensor

from bm_sensors.core.errors import InputError
from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.pipelines import PipelineBuilder
from bm_sensors.scenario.schema import sensor_settings
from bm_sensors.scenario.sensor_compiler import compile_sensor
from bm_sensors.scenario.source import Override
from bm_sensors.truth.history import History


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("compiled"))
    sensors = every_sensor()
    del sensors["cloud"], sensors["scan"], sensors["gas"]
    return compile_scenario(bench.write(busy_world(), sensors, georeference=PLACE), threads=1)


def start(scenario):
    """A function that steps a fresh run, and returns the values that its sensors deliver."""
    world = Engine(scenario).world
    pipelines = scenario.new_pipelines()
    history = History(scenario.lookback)

    def step():
        history.append(world.step(()))
        return [
            (measurement.sensor, measurement.delivery, name, np.asarray(value).tobytes())
            for pipeline in pipelines.values()
            for measurement in pipeline.advance(history).measurements
            for name, value in measurement.values.items()
        ]

    return step


def run(scenario, steps=15):
    step = start(scenario)
    return [step() for _ in range(steps)]


def test_runs_of_one_scenario_do_not_affect_each_other(scenario):
    alone = run(scenario)
    assert {row[0] for rows in alone for row in rows} >= {"imu", "sonar", "wheels"}
    first, second = start(scenario), start(scenario)
    for expected in alone:
        assert first() == expected
        assert second() == expected


def test_another_seed_gives_what_compiling_with_it_gives(scenario):
    reseeded = scenario.with_seed(7)
    compiled = compile_scenario(scenario.path, [Override("seed", 7, "test")], threads=1)
    assert run(reseeded) == run(compiled) != run(scenario)
    assert reseeded.fingerprint() == compiled.fingerprint() != scenario.fingerprint()
    assert reseeded.resolved() == compiled.resolved()
    assert reseeded.scene is scenario.scene
    with pytest.raises(InputError, match="seed"):
        scenario.with_seed(-1)


@pytest.mark.slow
def test_a_new_run_needs_none_of_the_files(tmp_path):
    folder = tmp_path / "config"
    shutil.copytree(ROOT / "config", folder)
    small = [Override(f"sensors.cam.{key}", 8, "test") for key in ("width", "height")]
    scenario = compile_scenario(folder / "yard.yaml", small, threads=1)
    shutil.rmtree(folder)
    assert "cam" in {row[0] for rows in run(scenario.with_seed(1)) for row in rows}


def test_it_cannot_be_changed(scenario):
    wheels = scenario.sensors["wheels"]
    for holder, name in ((scenario, "settings"), (wheels, "topic"), (scenario.frames, "static")):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(holder, name, None)
    for mapping in (scenario.sensors, scenario.robot_descriptions, wheels.channel_axes):
        with pytest.raises(TypeError):
            mapping["new"] = None
    scenario.resolved()["sensors"].clear()
    assert "wheels" in scenario.resolved()["sensors"]


def test_only_the_named_pipelines_are_built(scenario):
    assert list(scenario.new_pipelines(["sonar", "imu"])) == ["imu", "sonar"]


def test_one_more_sensor_compiles_by_itself(scenario):
    settings = sensor_settings({"type": "range", "parent": "crate", "rate": 4})
    builder = PipelineBuilder(scenario.surroundings, seed=0)
    added = compile_sensor("late", settings, "late_link", builder, scenario.profile)
    assert (added.topic, added.frame, added.capability.rate) == ("late", "late_link", 4)
    assert added.nominal.offset.position.tolist() == [0.75, 0, 0.5]
    assert "late" not in scenario.sensors


def test_robots_of_one_file_have_their_own_housings_and_joint_starts(bench):
    (bench.folder / "arm.urdf").write_text(
        """<robot name="arm"><link name="base"/>
        <link name="tip"><visual><geometry><box size="0.1 0.1 0.1"/></geometry></visual></link>
        <joint name="slide" type="prismatic"><parent link="base"/><child link="tip"/>
        <axis xyz="1 0 0"/><limit lower="0" upper="2" effort="1" velocity="1"/></joint></robot>"""
    )
    entities, sensors = {}, {}
    for index, (name, start) in enumerate({"a": 0, "b": 1, "c": 0}.items()):
        entities[name] = {
            "urdf": "arm.urdf",
            "pose": {"xyz": [0, 3 * index, 0]},
            "motion": {"type": "constant"},
            "joints": {"slide": {"position": start}},
        }
        sensors[name] = {"type": "range", "parent": name, "rate": 10}
    scenario = compile_scenario(bench.write(entities, sensors), threads=1)
    pipelines = scenario.new_pipelines()
    housings = {
        name: [link.path for link in pipelines[name].sensor.housing.links] for name in "abc"
    }
    assert housings == {"a": ["a/tip"], "b": [], "c": ["c/tip"]}
    centres = [surface.mesh.vertices.mean(0)[0] for surface in scenario.scene.surfaces]
    assert centres == pytest.approx([0, 1, 0])
