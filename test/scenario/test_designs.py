"""A fleet's sensors share what follows from their settings, and nothing that is a robot's own."""

import numpy as np
import pytest

from bm_sensors.core.errors import InputError
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.schema import sensor_settings
from bm_sensors.simulation import Simulation

IMU = {"type": "imu", "rate": 100, "noise": {"gyro": {"stddev": 0.1}}}
FAN = {"min_deg": -90, "max_deg": 90}
LIDAR = {"type": "lidar", "rate": 10, "horizontal": FAN | {"samples": 8}}


def fleet(keys, names="abc", **changes):
    entities = {name: {"pose": {"xyz": [ord(name), 0, 0]}} for name in names}
    sensors = {
        f"{name}_sensor": {**keys, "parent": name, "topic": f"{name}/data", **changes.get(name, {})}
        for name in names
    }
    return {"version": 1, "entities": entities, "sensors": sensors}


def test_equal_settings_share_a_plan_and_a_pattern_and_others_do_not():
    scenario = compile_scenario(fleet(LIDAR, c={"horizontal": FAN | {"samples": 9}}))
    a, b, c = scenario.new_pipelines().values()
    assert a.plan is b.plan is scenario.new_pipelines()["b_sensor"].plan
    assert a.sensor.scanner is b.sensor.scanner
    assert c.plan is not a.plan
    assert c.sensor.scanner.columns == 9


def test_a_later_sensor_has_the_settings_and_the_report_that_it_would_have_alone():
    keys = fleet(IMU)
    later = compile_scenario(keys).sensors["c_sensor"]
    alone = sensor_settings(keys["sensors"]["c_sensor"])
    assert later.settings == alone
    assert later.settings.model_fields_set == alone.model_fields_set
    assert later.capability == compile_scenario(fleet(IMU, "c")).sensors["c_sensor"].capability


def test_each_draws_what_it_would_alone():
    def gyros(names):
        delivered = Simulation(fleet(IMU, names)).advance(0.05)
        own = {name: [m for m in delivered if m.sensor[0] == name] for name in names}
        return {name: np.array([m.values["gyro"] for m in own[name]]) for name in names}

    together = gyros("abc")
    assert np.array_equal(together["c"], gyros("c")["c"])
    assert (together["c"] != together["a"]).all()


@pytest.mark.parametrize(
    ("key", "value"), [("topic", "no topic"), ("topic", 3), ("parent", 1), ("rate", True)]
)
def test_a_later_sensors_own_mistake_is_refused_at_its_place(key, value):
    with pytest.raises(InputError, match=rf"sensors\.c_sensor\.{key}"):
        compile_scenario(fleet(IMU | {"rate": 1}, c={key: value}))
