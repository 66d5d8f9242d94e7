"""What is asked of a pipeline decides what it makes, and never what it measures."""

import numpy as np
import pytest
from pipelines import advanced
from scenarios import Samples

from bm_sensors.pipeline.request import MEASUREMENTS, Request
from bm_sensors.scenario.compiler import compile_scenario

BIAS = (0.1, 0, -0.2)
IMU = {"type": "imu", "parent": "e", "rate": 50, "latency": {"mean": 0.03}}
IMU |= {"calibration": {"bias": {"gyro": list(BIAS)}}, "noise": {"gyro": {"stddev": 0.01}}}


@pytest.fixture
def run(bench):
    scenario = compile_scenario(bench.write({"e": {}}, {"s": IMU}, duration=0.2))
    return lambda request: list(advanced(scenario, scenario.new_pipelines()["s"], request))


def test_nothing_privileged_is_made_unless_it_is_requested(run):
    steps = run(MEASUREMENTS)
    assert sum(len(step.measurements) for step in steps) == 10
    assert not any(s.ideal or s.annotations or s.sightlines or s.commands for s in steps)


def test_a_request_adds_its_products_and_changes_no_measurement(run):
    plain, full = run(MEASUREMENTS), run(Request(ideal=True, annotations=("bias",)))
    without, measured = (
        Samples(m for s in steps for m in s.measurements) for steps in (plain, full)
    )
    assert np.array_equal(without.gyro, measured.gyro)
    ideal = Samples(m for step in full for m in step.ideal)
    biases = Samples(m for step in full for m in step.annotations["bias"])
    assert ideal.stamp.tolist() == biases.stamp.tolist() == measured.stamp.tolist()
    assert not ideal.gyro.any()
    assert biases.gyro == pytest.approx(np.tile(BIAS, (10, 1)))
