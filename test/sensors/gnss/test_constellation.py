import math
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from scenarios import PLACE, ROOT, box, read_bag

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.sensors.gnss.receiver import Fix
from bm_sensors.sensors.gnss.solution import code_errors, solve

pytestmark = pytest.mark.requirement("SENSOR-023")

check = SimpleNamespace(**runpy.run_path(str(ROOT / "validation" / "gnss.py")))
ALL = ["gps", "glonass", "galileo", "beidou"]
QUICK = {"correlation_time": 1e-4, "multipath_time": 1e-4}


def receive(bench, carrier=None, others=None, duration=1, place=PLACE, **keys):
    sensor = {"type": "gnss", "rate": 1, "constellation": ALL, **keys}
    return bench.one(sensor, carrier, others, georeference=place, duration=duration, step=0.5)


def test_the_nominal_gps_sky_has_its_reference_dop(bench):
    place = {"latitude_deg": 45, "longitude_deg": 0}
    [fix] = receive(bench, place=place, constellation="gps", receiver={"mask_deg": 5})
    assert fix.values["satellite_used"].sum() == 7
    assert fix.values["dop"][:2] == pytest.approx((1.460, 2.195), abs=2e-3)
    variances = fix.values["position_covariance"].diagonal()
    assert (variances[:2].sum(), variances[2]) == pytest.approx((1.8 * fix.values["dop"][:2]) ** 2)


def test_a_tetrahedron_has_its_closed_form_dop_and_a_cone_has_no_fix():
    ring = [(math.cos(a), math.sin(a), 0) for a in np.arange(3) * math.tau / 3]
    rest = (np.ones(4, bool), np.ones(4), np.zeros(4))
    assert solve(np.array([*ring, (0, 0, 1)]), *rest).dop[:2] == pytest.approx([1.154701] * 2)
    cone = [(0.6, 0, 0.8), (-0.6, 0, 0.8), (0, 0.6, 0.8), (0, -0.6, 0.8)]
    assert solve(np.array(cone), *rest) is None


@pytest.mark.slow
@pytest.mark.parametrize("status", ["fix", "gbas"])
def test_errors_agree_with_their_covariance_under_open_sky(bench, status):
    keys = {"status": status, "receiver": QUICK, "second_antenna": [0, 2, 0]}
    found = receive(bench, rate=500, constellation="gps", **keys)
    errors = {"position": check.enu(found), "velocity": found.velocity, "heading": found.heading}
    for name, error in errors.items():
        axes, squares = error.shape[1], check.nees(error, getattr(found, f"{name}_covariance"))
        assert squares.mean() == pytest.approx(axes, abs=5 * math.sqrt(2 * axes / 500))


@pytest.mark.slow
def test_errors_wander_with_their_correlation_time(bench):
    receiver = {"correlation_time": 0.004, "multipath_time": 0.004}
    up = receive(bench, rate=1000, constellation="gps", receiver=receiver).altitude
    assert np.mean(up[1:] * up[:-1]) / up.var() == pytest.approx(0.99 * math.exp(-0.25), abs=0.1)


def test_a_street_raises_dop_and_error_and_a_tunnel_loses_the_fix(bench):
    town = check.town(speed=100)
    keys = {"pose": {"xyz": [0, 0, 1.5]}, "receiver": QUICK | {"reacquisition_time": 0}}
    found = receive(bench, town.pop("car"), town, 15, rate=10, **keys)
    east = 10.0 * found.sequence
    error = np.hypot(*(check.enu(found)[:, :2] - np.outer(east, (1, 0))).T)
    field, street, tunnel, after = ((a <= east) & (east <= b) for a, b in check.STRETCHES.values())
    assert (found.status[field | street | after] == 0).all()
    assert found.dop[street, 0].min() > 1.3 * found.dop[field, 0].max()
    assert np.median(error[street]) > 2 * np.median(error[field])
    assert (found.status[tunnel] == -1).all() and np.isnan(found.velocity[tunnel]).all()


@pytest.mark.parametrize("loss", [12, None])
def test_a_wall_hides_the_sky_behind_it_and_mirrors_the_other_side(bench, loss):
    # A low wall hides the east, and a high one mirrors it from the west.
    walls = {"low": box((0.1, 400, 2), (2.05, 0, 1)), "high": box((1, 4000, 900), (-8.5, 0, 450))}
    keys = {"bypass": ["noise"], "receiver": {"reflection_loss_db": loss}}
    values = receive(bench, None, walls, **keys)[0].values
    azimuth, elevation = (
        np.radians(values[f"satellite_{n}_deg"]) for n in ("azimuth", "elevation")
    )
    east, up = np.cos(elevation) * np.sin(azimuth), np.sin(elevation)
    above = elevation > math.radians(10)
    direct = above & (up > east) & (8 * up > -900 * east)
    mirrored = above & ~direct & (east > 0) & (18 * up > 2 * east) & bool(loss)
    assert mirrored.any() == bool(loss) and direct.sum() > 5
    expected = np.where(direct | mirrored, 36 + 14 * up - 12 * mirrored, 0)
    assert values["satellite_cn0_db"] == pytest.approx(expected)


def test_reflections_move_the_fix_as_their_image_sources_predict(bench):
    wall = {"wall": box((1, 4000, 900), (-1.5, 0, 450))}
    found = receive(bench, None, wall, bypass=["noise"])
    used = found.satellite_used[0]
    a, e = np.radians(
        (found.satellite_azimuth_deg[0, used], found.satellite_elevation_deg[0, used])
    )
    sights = np.column_stack((np.cos(e) * np.sin(a), np.cos(e) * np.cos(a), np.sin(e)))
    detour, amplitude = 2 * sights[:, 0], 10 ** (-12 / 20)
    echo = amplitude * np.cos(math.tau * detour / 0.190294)
    G = np.column_stack((-sights, np.ones(len(a))))
    expected = np.linalg.lstsq(G, detour * echo / (1 + echo), rcond=None)[0][:3]
    assert check.enu(found)[0] == pytest.approx(expected, abs=2e-3)
    assert np.linalg.norm(expected) > 0.03 and not found.position_covariance.any()


def test_a_lone_reflection_adds_its_whole_detour_and_a_gross_one_is_rejected():
    assert code_errors(np.array([False, True]), np.array([30.0, 400.0]), 0.25).tolist() == [30, 0]
    sights = np.random.default_rng(0).normal(size=(9, 3))
    sights /= np.linalg.norm(sights, axis=1, keepdims=True)
    solution = solve(sights, np.ones(9, bool), np.ones(9), 50 * np.eye(9)[4])
    assert np.flatnonzero(~solution.used).tolist() == [4] and not solution.bias.any()


def changes(found):
    return [(m.stamp / 1e9, Fix(m.values["fix"]).name) for m in found[:1]] + [
        (found[i + 1].stamp / 1e9, Fix(found.fix[i + 1]).name)
        for i in np.flatnonzero(np.diff(found.fix))
    ]


def test_rtk_starts_converges_and_recovers_in_its_own_times(bench):
    receiver = {"start_up_time": 1, "convergence_time": 2, "reacquisition_time": 1.5}
    receiver["correction_outages"] = [[4, 5]]
    car = {"motion": {"type": "constant", "velocity": [100, 0, 0]}}
    roof = {"roof": box((200, 400, 0.1), (925, 0, 0.5))}  # overhead from 8.25 to 10.25 s
    found = receive(bench, car, roof, 15, rate=2, status="gbas", receiver=receiver)
    assert changes(found) == [
        *((0, "NO_FIX"), (1, "RTK_FLOAT"), (3, "RTK_FIXED"), (4, "SINGLE"), (5, "RTK_FLOAT")),
        *((7, "RTK_FIXED"), (8.5, "NO_FIX"), (12, "RTK_FLOAT"), (14, "RTK_FIXED")),
    ]
    assert found.status[[0, 2, 6, 8]].tolist() == [-1, 2, 2, 0]
    spread = np.sqrt(found.position_covariance[[2, 6, 8], 0, 0])
    assert spread / spread[2] == pytest.approx(np.array((0.35, 0.012, 1.8)) / 1.8, rel=0.01)


def test_sbas_needs_its_satellite(bench):
    assert receive(bench, status="sbas").status == [1]
    assert receive(bench, None, {"south": box((4, 1, 40), (0, -5, 0))}, status="sbas").status == [0]
    assert receive(bench, status="sbas", place=PLACE | {"latitude_deg": 85}).status == [0]


def test_its_housing_the_ground_and_other_layers_do_not_block_it(bench):
    ground = {"ground": box((99, 99, 1), (0, 0, -0.5))}
    covered = ground | {"net": box((99, 99, 1), (0, 0, 2), layer="leaves")}
    in_the_open = receive(bench).satellite_used.tolist()
    assert receive(bench, None, covered).status == [-1]
    for keys in ({"receiver": {"layers": ["default"]}}, {"bypass": ["environment"]}):
        assert (
            receive(bench, box((1, 1, 1)), covered, **keys).satellite_used.tolist() == in_the_open
        )


@pytest.mark.parametrize(("status", "cep"), [("fix", 1.5), ("gbas", 0.011)])
def test_the_zed_f9p_has_its_data_sheets_accuracy(bench, status, cep):
    found = receive(bench, device="zed_f9p", status=status, rate=5, duration=0.2)
    variance = found.position_covariance[0, :2, :2].trace() / 2
    assert 1.1774 * math.sqrt(variance) == pytest.approx(cep, rel=0.15)


def test_it_records_fix_velocity_heading_and_satellites_whatever_the_step(bench):
    motion = {"type": "constant", "velocity": [3, 0, 0], "angular_velocity": [0, 0, 0.5]}
    entities = {"car": {"pose": {"rpy": [0, 0, 2]}, "motion": motion}}
    entities["house"] = box((5, 30, 9), (12, 0, 4))
    sensor = {"device": "zed_f9p", "parent": "car", "status": "gbas", "second_antenna": [0, 1, 0]}
    sensor["dropout"] = {"measurement": {"every": 3}}
    bags = []
    for step in (0.01, 0.3):
        path = bench.write(entities, {"gps": sensor}, georeference=PLACE, duration=0.6, step=step)
        folder = bench.folder / str(step)
        record(compile_scenario(path), folder, ideal=True, force=False, go_on=lambda _: True)
        bags.append(read_bag(folder / "measurements"))

    def messages(topic, kind):
        assert bags[0][topic] == bags[1][topic]
        return [codec_in_use().deserialize(data, kind) for _, data in bags[0][topic]]

    fix, _, lost = messages("/gps", "sensor_msgs/msg/NavSatFix")
    assert (fix.status.status, fix.status.service, fix.position_covariance_type) == (2, 15, 3)
    assert (lost.status.status, lost.position_covariance_type) == (-1, 0)
    _, twist = messages("/gps/velocity", "geometry_msgs/msg/TwistWithCovarianceStamped")
    velocity = twist.twist.twist.linear
    assert (velocity.x, velocity.y) == pytest.approx(
        (3 * math.cos(2.1), 3 * math.sin(2.1)), abs=0.2
    )
    assert twist.header.frame_id == "world" and 0 < twist.twist.covariance[0] < 0.01
    _, imu = messages("/gps/heading", "sensor_msgs/msg/Imu")
    assert 2 * math.atan2(imu.orientation.z, imu.orientation.w) == pytest.approx(2.1, abs=0.05)
    summary, *tracked = messages("/gps/satellites", "diagnostic_msgs/msg/DiagnosticArray")[0].status
    figures = {pair.key: float(pair.value) for pair in summary.values}
    assert summary.message == "rtk_fixed" and figures["tracked"] == len(tracked)
    assert figures["used"] == sum(status.message == "used" for status in tracked) > 10


def test_velocity_and_heading_also_work_without_satellites(bench):
    car = {"motion": {"type": "constant", "angular_velocity": [0, 0, 2]}}
    keys = {"velocity": True, "second_antenna": [-1, 0, 0], "pose": {"xyz": [0.5, 0, 0]}}
    found = receive(bench, car, duration=3, constellation=None, **keys)
    assert found.velocity[1] == pytest.approx((-math.sin(2), math.cos(2), 0))
    assert found.heading[:, 0] == pytest.approx((0, 2, 4 - math.tau))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"constellation": "galilleo"}, "did you mean 'galileo'"),
        ({"constellation": ["gps", "gps"]}, "G01 a second time"),
        ({"constellation": "missing.alm"}, "missing.alm"),
        ({"receiver": {"mask_deg": 5}}, "need a constellation"),
        ({"constellation": "gps", "receiver": {"correction_outages": [[1, 2]]}}, "sbas or gbas"),
        ({"constellation": "gps", "environment": {"rain": "carbonneau"}}, "no weather model"),
        ({"second_antenna": [0, 0, 1]}, "apart in x and y"),
    ],
)
def test_settings_that_cannot_work_are_refused(bench, keys, message):
    sensor = {"type": "gnss", "parent": "e", "rate": 1, **keys}
    assert message in bench.error({"e": {}}, {"s": sensor}, georeference=PLACE)
