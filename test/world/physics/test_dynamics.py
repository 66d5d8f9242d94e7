import math

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import ACCEPTANCE, G, box, by_sensor, drive, needs_acceptance
from scipy.special import ellipk

from bm_sensors.simulation import InputError

DATA = ACCEPTANCE.parent / "data"
FLOOR = {"floor": box((20, 20, 1), (0, 0, -0.5))}


def free(**keys):
    return {"type": "dynamics", **keys}


def link(name, mass=1, at="0 0 0", geometry=""):
    inertia = '<inertia ixx="1e-3" iyy="1e-3" izz="1e-3" ixy="0" ixz="0" iyz="0"/>'
    inertial = f'<inertial><origin xyz="{at}"/><mass value="{mass}"/>{inertia}</inertial>'
    shape = f'<collision><origin xyz="{at}"/><geometry>{geometry}</geometry></collision>'
    return f'<link name="{name}">{inertial}{shape if geometry else ""}</link>'


def joint(name, child, kind="revolute", axis="0 1 0", effort=100, extra=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="world"/><child link="{child}"/>'
        f'<axis xyz="{axis}"/><limit lower="-2" upper="2" effort="{effort}" velocity="1"/>'
        f"{extra}</joint>"
    )


def robot(bench, *parts, **keys):
    text = f'<robot name="r"><link name="world"/>{"".join(parts)}</robot>'
    (bench.folder / "r.urdf").write_text(text)
    return {"urdf": "r.urdf", **keys}


def final(bench, entities, name, duration, **top):
    simulation = bench.simulation(entities, duration=duration, **top)
    list(simulation.run())
    return simulation.true_state(name)


JOINTS = {"type": "joint_state", "rate": 100}


def test_a_thrown_body_follows_its_parabola(bench):
    body = box((0.1, 0.2, 0.3), (0, 0, 5), motion=free(velocity=[3, 0, 4]))
    state = final(bench, {"body": body}, "body", 0.5)
    assert state.position == pytest.approx((1.5, 0, 7 - G / 8), abs=1e-9)


def test_a_tumbling_body_keeps_its_energy_and_angular_momentum(bench):
    inertia, spin = np.array((0.13, 0.10, 0.05)) / 12, np.array((0.5, 10, 0.5))
    body = box((0.1, 0.2, 0.3), motion=free(angular_velocity=spin.tolist()))
    state = final(bench, {"body": body}, "body", 1.5)
    now = state.angular_velocity
    assert abs(now[1] - 10) > 5  # it has flipped about its middle axis
    assert inertia @ now**2 == pytest.approx(inertia @ spin**2, rel=1e-4)
    assert state.rotation @ (inertia * now) == pytest.approx(inertia * spin, abs=1e-5)


def test_scripted_thrust_and_torque_act_in_the_body_frame(bench):
    commands = [{"t": 0.1, "thrust": [0, 0, 6], "torque": [0, 0, 0.04]}]
    body = {"shape": {"sphere": 0.1}, "mass": 2, "motion": free(commands=commands)}
    imu = bench.one({"type": "imu", "rate": 100}, body | {"pose": {"rpy": [1, 0, 0]}}, duration=0.3)
    assert imu.accel[5] == pytest.approx((0, 0, 0), abs=1e-9)
    assert imu.accel[20] == pytest.approx((0, 0, 3), abs=1e-6)
    assert imu.gyro[20] == pytest.approx((0, 0, 0.04 / (0.4 * 2 * 0.01) * 0.1))


@pytest.mark.slow
@settings(max_examples=4)
@given(rate=st.sampled_from([50, 130, 400]), height=st.floats(0.15, 0.6))
def test_an_imu_and_a_contact_sensor_integrate_across_a_landing(bench, rate, height):
    cube = box((0.2,) * 3, (0, 0, height), mass=2, motion=free())
    sensors = {n: {"type": n, "parent": "cube", "rate": rate} for n in ("imu", "contact")}
    found = bench.run({"cube": cube, **FLOOR}, sensors, duration=0.6)
    # It starts and ends at rest, so the floor has supplied the whole of gravity's impulse.
    assert found["imu"].accel[:, 2].mean() == pytest.approx(G, abs=2.5 * G / rate / 0.6)
    assert found["contact"].force.mean() == pytest.approx(2 * G, abs=5 * G / rate / 0.6)


@pytest.mark.parametrize("slippery", ["cube", "floor"])
def test_the_lower_friction_stops_a_sliding_body(bench, slippery):
    entities = {
        "cube": box((0.4, 0.4, 0.1), (0, 0, 0.05), motion=free(velocity=[1, 0, 0])),
        **FLOOR,
    }
    entities[slippery] = entities[slippery] | {"material": {"friction": 0.2}}
    distance = final(bench, entities, "cube", 0.7).position[0]
    assert distance == pytest.approx(1 / (2 * 0.2 * G), rel=0.03)


def test_a_platform_carries_a_body_by_friction(bench):
    moving = {"type": "constant", "acceleration": [1, 0, 0.5]}
    entities = {
        "platform": box((2, 2, 0.2), (0, 0, -0.1), motion=moving),
        "cube": box((0.2,) * 3, (0, 0, 0.1), motion=free()),
    }
    imu = bench.run(entities, {"s": {"type": "imu", "parent": "cube", "rate": 50}}, duration=0.5)
    assert imu["s"].accel[10:] == pytest.approx(np.tile((1, 0, G + 0.5), (15, 1)), abs=0.02)


def write_arch(folder):
    """One concave mesh: a wall at x = 1, 0.2 m thick, with a doorway 1 m wide and 1 m high."""
    import trimesh

    outline = [(-2, 0), (-0.5, 0), (-0.5, 1), (0.5, 1), (0.5, 0), (2, 0), (2, 2), (-2, 2)]
    faces = [(0, 1, 2), (0, 2, 7), (2, 3, 7), (3, 6, 7), (3, 5, 6), (3, 4, 5)]
    mesh = trimesh.creation.extrude_triangulation(np.array(outline), np.array(faces), 0.2)
    mesh.vertices = mesh.vertices[:, [2, 0, 1]] + (1, 0, 0)
    mesh.export(folder / "arch.stl")
    return {"arch": {"shape": {"mesh": "arch.stl"}}}


@pytest.mark.parametrize(("y", "z", "passes"), [(0, 0.5, True), (1, 0.5, False), (0, 1.5, False)])
def test_a_body_passes_through_a_doorway_but_not_its_wall(bench, y, z, passes):
    body = box((0.2,) * 3, (0.5, y, z), motion=free(velocity=[3, 0, 0]))
    entities = {"body": body, **write_arch(bench.folder)}
    x = final(bench, entities, "body", 0.4, environment={"gravity": 0}).position[0]
    assert x == pytest.approx(1.7) if passes else x < 0.901


def test_a_body_rests_inside_a_closed_room(bench):
    import trimesh

    trimesh.creation.box((4, 4, 2)).export(bench.folder / "room.stl")
    entities = {"room": {"shape": {"mesh": "room.stl"}}}
    entities["cube"] = box((0.2,) * 3, (0.3, 0.2, -0.8), motion=free())
    state = final(bench, entities, "cube", 0.5)
    assert state.position == pytest.approx((0.3, 0.2, -0.9), abs=2e-3)
    assert state.velocity == pytest.approx((0, 0, 0), abs=1e-3)


def test_a_body_rests_on_terrain_at_the_height_that_rays_see(bench):
    from PIL import Image

    pixels = np.full((9, 9), 20, np.uint8)
    pixels[:4, 5:] = 255  # a plateau towards +x and +y
    Image.fromarray(pixels).save(bench.folder / "hill.png")
    entities = {"hill": {"shape": {"heightmap": "hill.png", "size": [8, 8, 1]}}}
    entities["cube"] = box((0.2,) * 3, (2.5, 2.3, 1.15), motion=free())
    assert final(bench, entities, "cube", 0.5).position == pytest.approx((2.5, 2.3, 1.1), abs=5e-3)


@needs_acceptance
def test_a_ball_rolls_on_the_floor_of_the_warehouse(bench):
    entities = {"world": {"sdf": str(next(DATA.glob("worlds/**/small_warehouse.world")))}}
    entities["ball"] = {"shape": {"sphere": 0.05}, "pose": {"xyz": [0, 0, 0.085]}}
    entities["ball"]["motion"] = free(velocity=[1, 0, 0])
    state = final(bench, entities, "ball", 0.5)
    assert state.position[2] == pytest.approx(0.034 + 0.05, abs=1e-3)
    assert state.velocity == pytest.approx((5 / 7, 0, 0), abs=0.02)  # once it has stopped sliding


def test_a_body_slides_under_a_shelf_and_another_lands_on_it(bench):
    import trimesh

    outline = [(0, 0), (0.1, 0), (0.1, 0.4), (1, 0.4), (1, 0.45), (0, 0.45)]
    faces = [(0, 1, 2), (0, 2, 5), (2, 4, 5), (2, 3, 4)]
    mesh = trimesh.creation.extrude_triangulation(np.array(outline), np.array(faces), 1)
    mesh.vertices = mesh.vertices[:, [2, 0, 1]]
    mesh.export(bench.folder / "shelf.stl")
    entities = {"shelf": {"shape": {"mesh": "shelf.stl"}}, **FLOOR}
    entities["under"] = box((0.3, 0.3, 0.1), (-0.2, 0.3, 0.05), motion=free(velocity=[3, 0, 0]))
    entities["on"] = box((0.2,) * 3, (0.5, 0.6, 0.7), motion=free())
    simulation = bench.simulation(entities, duration=0.6)
    list(simulation.run())
    stop = -0.2 + 9 / (2 * 0.8 * G)
    assert simulation.true_state("under").position == pytest.approx((stop, 0.3, 0.05), abs=0.03)
    assert simulation.true_state("on").position == pytest.approx((0.5, 0.6, 0.55), abs=0.01)


def test_a_limp_pendulum_has_its_period(bench):
    parts = link("bob", at="0 0 -0.1"), joint("swing", "bob")
    arm = robot(bench, *parts, motion=free(hold=False), joints={"swing": {"position": 1}})
    angle = bench.one(JOINTS, arm, duration=0.8).position[:, 0]
    period = 4 * math.sqrt((0.01 + 1e-3) / (0.1 * G)) * ellipk(math.sin(0.5) ** 2)
    crossing = np.flatnonzero((angle[:-1] < 0) & (angle[1:] >= 0))[0]
    time = np.interp(0, angle[crossing : crossing + 2], (crossing, crossing + 1)) / 100
    assert time == pytest.approx(0.75 * period, abs=3e-4)


def test_joints_obey_each_kind_of_command_and_a_mimic_follows(bench):
    mimic = '<mimic joint="a" multiplier="-0.5" offset="0.1"/>'
    parts = [link(name, at="0.3 0 0") for name in "ABM"] + [link("C", mass=2)]
    parts += [joint("a", "A"), joint("b", "B"), joint("m", "M", extra=mimic)]
    parts += [joint("c", "C", "prismatic", "1 0 0", effort=3)]
    command = {"t": 0, "position": {"a": 0.5}, "velocity": {"b": -0.4}, "effort": {"c": 50}}
    arm = robot(bench, *parts, motion=free(commands=[command]))
    found = bench.one(JOINTS | {"joints": list("abcm")}, arm)
    assert found.position[-1, [0, 3]] == pytest.approx((0.5, -0.15), abs=1e-4)
    assert found.velocity[:, 0].max() == pytest.approx(1, abs=1e-3)  # the URDF's limit
    assert found.position[:, 0].max() < 0.5001
    assert found.velocity[50, 1:3] == pytest.approx((-0.4, 3 / 2 * 0.5), abs=1e-4)


def test_a_blocked_motor_pushes_with_its_effort_limit(bench):
    parts = (
        link("ram", geometry='<box size="0.1 0.1 0.1"/>'),
        joint("j", "ram", "prismatic", "1 0 0", 40),
    )
    arm = robot(bench, *parts, motion=free(commands=[{"t": 0, "position": {"j": 1}}]))
    wall = {"wall": box((0.2, 1, 1), (0.25, 0, 0))}
    force = bench.one({"type": "contact", "rate": 50}, arm, wall, duration=0.6).force
    assert force[-1] == pytest.approx(40, rel=1e-3)


def test_the_step_changes_nothing(bench):
    cube = box((0.2,) * 3, motion=free(angular_velocity=[1, 2, 3]))
    cube["pose"] = {"xyz": [0, 0, 0.3], "rpy": [0.3, 0.2, 0]}
    imu = {"type": "imu", "rate": 200, "phase": 1e-4}
    runs = [bench.one(imu, cube, FLOOR, duration=0.4, step=s).accel for s in (0.01, 0.0025, 0.05)]
    assert np.abs(runs[0]).max() > 50
    assert runs[1] == pytest.approx(runs[0], abs=1e-6)
    assert (runs[2] == runs[0]).all()


def test_a_drive_meets_a_free_body_and_feels_it(bench):
    entities = {"rover": {"urdf": "rover.urdf", "motion": drive((0, 0.5, 0))}, **FLOOR}
    entities["crate"] = box((0.2, 0.2, 0.2), (0.4, 0, 0.1), motion=free())
    found = bench.run(
        entities, {"s": {"type": "contact", "parent": "rover", "rate": 20}}, duration=0.7
    )
    assert not found["s"].in_contact[0] and found["s"].in_contact[-1]


def test_commands_from_python_apply_from_the_next_step_and_reset_forgets_them(bench):
    entities = {"drone": {"shape": {"sphere": 0.1}, "motion": free()}}
    simulation = bench.simulation(entities, {"s": {"type": "imu", "parent": "drone", "rate": 100}})
    simulation.step()
    simulation.actuate("drone", thrust=np.array([0, 0, 5]))
    assert by_sensor(simulation.step())["s"].accel[0] == pytest.approx((0, 0, 5))
    with pytest.raises(InputError, match="finite"):
        simulation.actuate("drone", thrust=[0, 0, math.nan])
    simulation.reset()
    assert by_sensor(simulation.step())["s"].accel[0] == pytest.approx((0, 0, 0), abs=1e-9)


@pytest.mark.parametrize(
    ("motion", "cause"),
    [
        (free(thrust=[0, 0, 1]), "motion.thrust: a fixed base does not move"),
        (free(commands=[{"t": 0, "position": {"swinh": 1}}]), "did you mean 'swing'"),
        (free(commands=[{"t": 0, "position": {"swing": 3}}]), "3 is outside -2 to 2"),
        (free(commands=[{"t": 0, "position": {"swing": 1}, "effort": {"swing": 1}}]), "only one"),
    ],
)
def test_settings_that_cannot_act_are_refused(bench, motion, cause):
    arm = robot(bench, link("bob"), joint("swing", "bob"), motion=motion)
    assert cause in bench.error({"arm": arm})


@pytest.mark.parametrize(
    ("gazebo", "material", "mu"),
    [
        ("<mu1>0.1</mu1>", {}, 0.1),
        ('<mu1 value="0.2"/>', {}, 0.2),
        ("<mu1>100000</mu1>", {}, 0.8),
        ("<mu1>0.1</mu1>", {"friction": 0.4}, 0.4),
    ],
)
def test_friction_comes_from_the_file_unless_the_scenario_gives_it(bench, gazebo, material, mu):
    sled = link("sled", geometry='<box size="0.4 0.4 0.02"/>')
    text = f'<robot name="r">{sled}<gazebo reference="sled">{gazebo}</gazebo></robot>'
    (bench.folder / "r.urdf").write_text(text)
    body = {"urdf": "r.urdf", "pose": {"xyz": [0, 0, 0.01]}, "material": material}
    entities = FLOOR | {"sled": body | {"motion": free(velocity=[1, 0, 0])}}
    slid = final(bench, entities, "sled", 1.1 / (mu * G)).position[0]
    assert slid == pytest.approx(1 / (2 * mu * G), rel=0.05)


@pytest.mark.parametrize(
    ("surface", "kind", "speed"),
    [("<friction><ode><mu>0.1</mu></ode></friction>", "fixed", 1 - 0.01 * G), ("", "ball", 1)],
)
def test_an_sdf_gives_friction_and_a_ball_caster_has_none(bench, surface, kind, speed):
    ball = "<geometry><sphere><radius>0.1</radius></sphere></geometry>"
    (bench.folder / "r.sdf").write_text(
        f'<sdf><model name="m"><link name="a"/><link name="b"><collision name="c">{ball}'
        f'<surface>{surface}</surface></collision></link><joint name="j" type="{kind}">'
        "<parent>a</parent><child>b</child></joint></model></sdf>"
    )
    body = {"sdf": "r.sdf", "pose": {"xyz": [0, 0, 0.1]}, "motion": free(velocity=[1, 0, 0])}
    assert final(bench, FLOOR | {"r": body}, "r", 0.1).velocity[0] == pytest.approx(speed, abs=0.02)


def test_a_small_fast_body_does_not_fall_through_a_ground_plane(bench):
    text = "<sdf><world><include><uri>model://ground_plane</uri></include></world></sdf>"
    (bench.folder / "flat.world").write_text(text)
    die = box((0.01, 0.01, 0.01), (0, 0, 0.02), motion=free(velocity=[0, 0, -6]))
    rest = final(bench, {"ground": {"sdf": "flat.world"}, "die": die}, "die", 0.3)
    assert rest.position[2] == pytest.approx(0.005, abs=2e-4)


def test_a_sliding_box_stays_on_the_floor_and_feels_steady_friction(bench):
    sled = box((0.3, 0.3, 0.1), (0, 0, 0.05), motion=free(velocity=[3, 0, 0]))
    accel = bench.one({"type": "imu", "rate": 100}, sled, FLOOR, duration=0.3).accel
    assert np.abs(accel[6:] - (-0.8 * G, 0, G)).max() < 0.05


def test_a_floor_without_thickness_carries_a_body(bench):
    sheet = '<link name="s"><collision><geometry><box size="5 5 0"/></geometry></collision></link>'
    (bench.folder / "sheet.urdf").write_text(f'<robot name="sheet">{sheet}</robot>')
    entities = {"floor": {"urdf": "sheet.urdf"}, "c": box((0.1,) * 3, (0, 0, 0.06), motion=free())}
    assert final(bench, entities, "c", 0.15).position[2] == pytest.approx(0.05, abs=1e-3)


BAR = """<collision><origin xyz="0.25 0 0"/>
  <geometry><box size="0.5 0.04 0.04"/></geometry></collision>"""


def test_a_link_without_mass_keeps_to_its_limits_and_pushes_with_its_motor(bench):
    parts = (f'<link name="bar">{BAR}</link>', joint("j", "bar", effort=10))
    driven = robot(bench, *parts, motion=free(commands=[{"t": 0, "effort": {"j": 1}}]))
    assert bench.one(JOINTS, driven, duration=0.4).position[-1] == pytest.approx(2, abs=0.01)
    servo = robot(bench, *parts, motion=free(commands=[{"t": 0, "position": {"j": 1}}]))
    blocked = bench.one(JOINTS, servo, {"floor": box((4, 4, 1), (0, 0, -0.54))}, duration=0.3)
    assert blocked.position[-1] == pytest.approx(0.04, abs=0.002)
    assert blocked.effort[-1] == pytest.approx(10, rel=0.01)


def test_the_mass_of_a_robot_whose_file_has_none_is_spread_over_its_shapes(bench):
    parts = (f'<link name="bar">{BAR}</link>', joint("j", "bar"))
    held = bench.one(JOINTS, robot(bench, *parts, motion=free(), mass=2), duration=0.1)
    assert held.effort[-1] == pytest.approx(-2 * G * 0.25, rel=1e-3)


@settings(max_examples=4)
@given(st.floats(0.002, 0.02), st.floats(2, 40), st.sampled_from(["box", "sphere"]))
def test_a_small_body_does_not_pass_through_a_sheet(bench, size, speed, kind):
    (bench.folder / "sheet.obj").write_text(
        "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nf 1 2 3\nf 1 3 4"
    )
    shape = {"box": [size] * 3} if kind == "box" else {"sphere": size / 2}
    body = {
        "shape": shape,
        "pose": {"xyz": [0.3, 0, 0.05]},
        "motion": free(velocity=[0, 0, -speed]),
    }
    entities = {"sheet": {"shape": {"mesh": "sheet.obj"}}, "body": body}
    assert final(bench, entities, "body", 0.1).position[2] > 0.45 * size


@pytest.mark.parametrize(
    ("shape", "velocity"),
    [({"cylinder": [0.012, 0.002]}, [3, 1, -9]), ({"cylinder": [0.004, 0.02]}, [10, 5, -30])],
)
def test_a_coin_or_a_pin_that_strikes_a_sheet_with_its_edge_stays_above_it(bench, shape, velocity):
    (bench.folder / "sheet.obj").write_text(
        "v -5 -5 0\nv 5 -5 0\nv 5 5 0\nv -5 5 0\nf 1 2 3\nf 1 3 4"
    )
    pose = {"xyz": [-1, 0, 0.3], "rpy_deg": [30, 20, 0]}
    body = {"shape": shape, "mass": 0.01, "pose": pose, "motion": free(velocity=velocity)}
    entities = {"sheet": {"shape": {"mesh": "sheet.obj"}}, "body": body}
    state = final(bench, entities, "body", 0.1)
    assert state.position[2] > 0
    assert np.linalg.norm(state.velocity) < np.linalg.norm(velocity)


def test_a_rod_that_spins_too_fast_for_the_substeps_does_not_blow_up(bench):
    rod = box((0.003, 0.003, 0.1), motion=free(angular_velocity=[1500, 0, 3000]))
    spin = final(bench, {"rod": rod}, "rod", 0.1).angular_velocity
    assert np.linalg.norm(spin) < 2 * np.hypot(1500, 3000)


@pytest.mark.slow
def test_a_crate_rests_on_the_highest_points_of_rough_ground_of_many_triangles(bench):
    side = 161
    x, y = np.mgrid[:side, :side] / 10 - 8
    z = np.random.default_rng(0).uniform(0, 0.03, x.shape)
    z[np.ix_((79, 81), (79, 81))] = 0.05
    first = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    faces = np.vstack((first + np.array((0, side, side + 1)), first + np.array((0, side + 1, 1))))
    assert len(faces) > 50_000
    trimesh.Trimesh(np.dstack((x, y, z)).reshape(-1, 3), faces).export(bench.folder / "rough.ply")
    crate = box((0.4, 0.4, 0.4), (0, 0, 0.26), motion=free())
    state = final(bench, {"ground": {"shape": {"mesh": "rough.ply"}}, "crate": crate}, "crate", 0.3)
    assert state.position == pytest.approx((0, 0, 0.25), abs=1e-3)


@pytest.mark.parametrize(
    "shape",
    [{"box": [0.4, 0.4, 0.1]}, {"sphere": 0.05}, {"cylinder": {"radius": 0.2, "length": 0.1}}],
)
def test_what_is_put_exactly_on_a_floor_feels_its_weight_at_once(bench, shape):
    body = {"shape": shape, "pose": {"xyz": [1, 2, 0.05]}, "motion": free()}
    imu = {"type": "imu", "parent": "body", "rate": 1000}
    simulation = bench.simulation(FLOOR | {"body": body}, {"imu": imu})
    samples = simulation.advance(0.02)
    simulation.set_pose("body", (3, 0, 0.05))
    samples += simulation.advance(0.02)
    # A soft contact takes up 99 % of a new load at once.
    assert by_sensor(samples)["imu"].accel[:, 2] == pytest.approx(G, rel=0.011)
