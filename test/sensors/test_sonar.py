import math

import numpy as np
import pytest
from scenarios import box, read_bag, wall

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.sensors.sonar.media import air, water

pytestmark = pytest.mark.requirement("SENSOR-028")

DOWN = {"rpy_deg": [0, 90, 0]}


def ping(bench, others, yaw_deg=0, air=None, **keys):
    sensor = {"type": "sonar", "rate": 1, "pose": {"rpy_deg": [0, 0, yaw_deg]}, **keys}
    return bench.one(sensor, None, others, duration=0.01, environment=air or {}).range.item()


def test_the_media_have_their_published_speeds_and_absorptions():
    speeds = [air(1000, celsius, 0, 101_325).speed for celsius in (0, 15, 20)]
    assert speeds == pytest.approx((331.32, 340.29, 343.23), abs=0.01)
    # ISO 9613-2's table for 20 °C and 70 %, in dB/km, at the exact centres of three octaves.
    losses = [1000 * air(hz, 20, 0.7, 101_325).absorption for hz in (1000, 3981, 7943)]
    assert losses == pytest.approx((5.0, 22.9, 76.6), rel=0.01)
    assert water(1000, 25, 35, 1000).speed == pytest.approx(1550.744, abs=1e-3)
    losses = [1000 * water(hz, 4, 35, 0).absorption for hz in (1e3, 1e4, 1e5)]
    assert losses == pytest.approx((0.0690, 1.1870, 34.069), rel=1e-3)


@pytest.mark.requirement("SENSOR-029")
def test_a_fixed_speed_of_sound_reads_long_in_the_cold(bench):
    sensor = {"type": "sonar", "rate": 1, "speed_of_sound": 343.23}
    weather = {"temperature_c": [[0, 20], [1, 0]], "humidity": 0}
    found = bench.one(sensor, None, {"wall": wall(2)}, duration=2, environment=weather)
    assert found.range == pytest.approx((2, 2 * 343.23 / 331.32), abs=1e-3)
    assert ping(bench, {"wall": wall(2)}, air={"temperature_c": -20}) == pytest.approx(2, abs=1e-3)


def test_limits_follow_rep_117_and_the_detection_range(bench):
    assert [ping(bench, {"wall": wall(x)}) for x in (0.01, 4.1)] == [-math.inf, math.inf]
    assert ping(bench, {}) == math.inf
    keys = {"detection": {"range": 3}, "air": {"temperature_c": 20}}
    assert ping(bench, {"wall": wall(2.95)}, **keys) == pytest.approx(2.95, abs=0.03)
    assert ping(bench, {"wall": wall(3.05)}, **keys) == math.inf
    assert ping(bench, {"wall": wall(2, material={"sound_absorption": 0.9})}, **keys) == math.inf


def test_a_smooth_slanted_wall_is_lost_and_a_rough_one_is_not(bench):
    assert ping(bench, {"wall": wall(1)}, 8) == pytest.approx(1, abs=2e-3)
    assert ping(bench, {"wall": wall(0.5)}, 40) == math.inf
    rough = ping(bench, {"wall": wall(0.5, material={"roughness": 0.003})}, 40)
    assert 0.5 < rough < 0.5 / math.cos(math.radians(40))


def test_a_sphere_is_as_loud_as_its_target_strength(bench):
    # Without absorption, radius a at r is as loud as a wall at r·(r + a) / a, which is 6 m.
    # The two ranges are 3 dB to either side.
    ball = {"ball": {"shape": {"sphere": 0.2}, "pose": {"xyz": [1.2, 0, 0]}}}
    keys = {"frequency_hz": 1000}
    assert ping(bench, ball, detection={"range": 6 * 1.41}, **keys) == pytest.approx(1, abs=0.01)
    assert ping(bench, ball, detection={"range": 6 / 1.41}, **keys) == math.inf


def test_a_corner_returns_sound_and_a_mirror_shows_a_ghost(bench):
    side = box((40, 0.2, 40), (0, 1.1, 0))
    assert ping(bench, {"a": wall(1), "b": side}, 45) == pytest.approx(math.sqrt(2), abs=0.01)
    mirror = box((0.001, 1, 1)) | {"pose": {"xyz": [0.5, 0, 0], "rpy_deg": [0, 0, -45]}}
    assert ping(bench, {"mirror": mirror, "b": side}) == pytest.approx(1.5, abs=0.01)


def test_an_echo_sounder_finds_the_bed_and_the_surface_but_only_under_water(bench):
    bed = {"bed": box((900, 900, 2), (0, 0, -61), material={"roughness": 0.01})}
    sea = {"temperature_c": 25, "surface": 970}  # so halfway to the bed is 1000 m deep
    found = ping(bench, bed, pose=DOWN, water=sea, speed_of_sound=1500)
    assert found == pytest.approx(60 * 1500 / 1550.744, abs=0.05)
    assert ping(bench, bed, pose=DOWN, water={"surface": -1}) == math.inf
    assert ping(bench, bed, pose=DOWN, water={}, detection={"range": 55}) == math.inf
    upward = ping(bench, bed, pose={"rpy_deg": [0, -90, 0]}, water={"surface": 7})
    assert upward == pytest.approx(7, abs=0.01)


def test_the_hc_sr04_records_ranges_in_its_own_steps_over_a_floor(bench):
    entities = {"post": {}, "wall": wall(3.9), "floor": box((20, 20, 1), (0, 0, -0.55))}
    sensors = {"front": {"device": "hc_sr04", "parent": "post"}}
    scenario = compile_scenario(bench.write(entities, sensors, duration=1, fidelity="realistic"))
    record(scenario, bench.folder / "out", ideal=True, force=False, go_on=lambda _: True)

    def messages(part, topic):
        found = read_bag(bench.folder / "out" / part)[topic]
        return [codec_in_use().deserialize(data, "sensor_msgs/msg/Range") for _, data in found]

    found = messages("measurements", "/front")
    ranges = np.array([message.range for message in found])
    assert ranges == pytest.approx(3.9 * 344.83 / 340.75, abs=0.02) and ranges.std() > 0
    assert ranges / 0.003 == pytest.approx(np.rint(ranges / 0.003), abs=1e-3)
    assert (found[0].radiation_type, found[0].max_range, len(found)) == (0, 4, 16)
    floor = messages("truth", "/truth/front/ideal")[0].range
    assert floor == pytest.approx(0.05 / math.sin(math.radians(7.5)), rel=0.1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"min_range": 5}, "below max_range"),
        ({"max_range": 500}, "dB at this frequency"),
        ({"environment": {"fog": "kim"}}, "no rain or fog"),
    ],
)
def test_settings_that_cannot_work_are_refused(bench, keys, message):
    sensor = {"type": "sonar", "parent": "e", "rate": 1, **keys}
    assert message in bench.error({"e": {}}, {"s": sensor})


def test_an_echo_sounder_hears_a_sloping_bed_of_no_stated_roughness(bench):
    bed = {"shape": {"box": [900, 900, 0.01]}, "pose": {"xyz": [0, 0, -60], "rpy_deg": [30, 0, 0]}}
    found = ping(bench, {"bed": bed}, pose=DOWN, water={"surface": 1})
    assert 60 * math.cos(math.radians(30)) < found < 60
