"""SDF actors: their scripts, their skins, and the entities that they become."""

import numpy as np
import pytest
from cameras import by_name, camera, pixels, published
from figures import leg_ahead, write_figure
from scenarios import ROOT, by_sensor
from scipy.interpolate import CubicHermiteSpline

from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation

CASE = ROOT.parent / "shared" / "cases" / "world" / "actor-left-out" / "scenario.yaml"
BOX = """<link name="l"><visual name="v"><geometry><box><size>0.4 0.4 1.8</size></box></geometry>
  </visual></link>"""
WORLD = {"w": {"sdf": "w.sdf"}}
FRAME = 0.4 / 60 + 1e-4  # how far the leg moves in half a frame, m


def trajectory(*waypoints, attributes='id="0" type="walk"'):
    """Waypoints are (t, x, y, z, yaw)."""
    points = "".join(
        f"<waypoint><time>{t}</time><pose>{x} {y} {z} 0 0 {yaw}</pose></waypoint>"
        for t, x, y, z, yaw in waypoints
    )
    return f"<trajectory {attributes}>{points}</trajectory>"


def actor(script, body=BOX, name="walker"):
    return f'<actor name="{name}">{body}<script>{script}</script></actor>'


def skin(file, by_distance=False):
    animation = f"<filename>{file}</filename><interpolate_x>{by_distance:d}</interpolate_x>"
    return f'<skin><filename>{file}</filename></skin><animation name="walk">{animation}</animation>'


def write_world(bench, *actors, classic=False):
    version = "1.5" if classic else "1.9"
    text = f'<sdf version="{version}"><world name="w">\n{"".join(actors)}</world></sdf>'
    (bench.folder / "w.sdf").write_text(text)


def path_of(simulation, times, name="walker"):
    states = []
    for time in times:
        simulation.advance(time - simulation.time)
        states.append(simulation.true_state(name))
    return np.array([state.position for state in states]), states


def beam(z):
    """Along +x, from x = -5."""
    pose = {"xyz": [-5, 0, z]}
    return {"type": "range", "parent": "post", "pose": pose, "rate": 10, "max_range": 20}


STRAIGHT = trajectory((0, 0, 0, 1, 0), (1, 2, 0, 1, 0))


def test_a_scripted_box_crosses_a_beam(bench):
    write_world(bench, actor(trajectory((0, 3, -1, 0.9, 0), (1, 3, 1, 0.9, 0))))
    ranges = bench.run(WORLD | {"post": {}}, {"s": beam(0.5)})["s"].range.ravel()
    assert ranges[5] == pytest.approx(7.8, abs=1e-4)
    assert np.isinf(ranges[[0, 3, 7]]).all()


@pytest.mark.skipif(not CASE.exists(), reason="no shared cases")
def test_the_shared_case():
    assert by_sensor(Simulation(CASE).run())["beam"].range[5] == pytest.approx(2.8, abs=1e-4)


@pytest.mark.parametrize("tension", [0, 0.6, 1])
def test_a_closed_path_is_a_cardinal_spline_that_repeats(bench, tension):
    corners = np.array([(0, 0), (2, 0), (2, 1), (0, 3), (0, 0)])
    waypoints = [(t, x, y, 1, 0) for t, (x, y) in enumerate(corners)]
    attributes = f'id="0" type="walk" tension="{tension}"'
    write_world(bench, actor(trajectory(*waypoints, attributes=attributes)))
    around = np.vstack((corners[-2], corners, corners[1]))
    spline = CubicHermiteSpline(range(5), corners, (1 - tension) * (around[2:] - around[:-2]) / 2)
    times = np.array([0.25, 1.5, 2.75, 3.5, 4.25])
    places, states = path_of(bench.simulation(WORLD, step=0.25), times)
    assert places[:, :2] == pytest.approx(spline(times % 4))
    assert np.array([s.velocity[:2] for s in states]) == pytest.approx(spline(times % 4, 1))


def test_trajectories_follow_one_another_after_the_delay_and_the_last_pose_stays(bench):
    turn = trajectory((5, 2, 0, 1, 0), (5.5, 2, 0, 1, 1), attributes='id="1" type="walk"')
    write_world(bench, actor(f"<loop>false</loop><delay_start>0.5</delay_start>{STRAIGHT}{turn}"))
    places, states = path_of(bench.simulation(WORLD, step=0.25), [0.25, 1, 1.75, 2.5])
    assert places[:, 0] == pytest.approx([0, 1, 2, 2])
    yaws = [np.arctan2(state.rotation[1, 0], state.rotation[0, 0]) for state in states]
    assert yaws == pytest.approx([0, 0, 0.5, 1])


@pytest.mark.parametrize(("classic", "y"), [(False, 13), (True, 10)])
def test_the_worlds_pose_counts_and_in_the_new_gazebo_the_actors_own(bench, classic, y):
    write_world(bench, actor(STRAIGHT, BOX + "<pose>0 3 0 0 0 0</pose>"), classic=classic)
    simulation = bench.simulation({"w": {"sdf": "w.sdf", "pose": {"xyz": [0, 10, 0]}}}, step=0.5)
    assert path_of(simulation, [0.5])[0][0] == pytest.approx([1, y, 1])


@pytest.mark.parametrize(("suffix", "classic"), [("dae", False), ("dae", True), ("gltf", False)])
def test_rays_meet_the_skin_as_its_bones_move(bench, suffix, classic):
    """The new Gazebo's waypoints are the hip's, and Classic's are on the floor."""
    z = 0 if classic else 1
    stays = trajectory((0, 0, 0, z, 0), (10, 0, 0, z, 0))
    write_world(bench, actor(stays, skin(write_figure(bench.folder, suffix))), classic=classic)
    found = bench.run(
        WORLD | {"post": {}}, {"leg": beam(0.1), "trunk": beam(1.9)}, duration=2.5, step=0.5
    )
    assert found["trunk"].range.ravel() == pytest.approx(4.9, abs=1e-4)
    expected = 4.9 + leg_ahead(np.arange(25) / 10 / 2)
    assert found["leg"].range.ravel() == pytest.approx(expected, abs=FRAME)


def test_with_interpolate_x_the_legs_keep_pace_with_the_distance(bench):
    fast = trajectory((0, 0, 0, 1, 0), (1, 3, 0, 1, 0))
    write_world(bench, actor(fast, skin(write_figure(bench.folder, "dae"), by_distance=True)))
    found = bench.run(WORLD | {"post": {}}, {"leg": beam(0.1), "trunk": beam(1.9)})
    ahead = (found["leg"].range - found["trunk"].range).ravel()
    assert ahead == pytest.approx(leg_ahead(3 * np.arange(10) / 10), abs=FRAME)


def test_an_actor_that_a_plugin_moves_stands_with_its_hip_at_its_pose_or_wanders(bench):
    body = skin(write_figure(bench.folder, "dae"), by_distance=True) + "<pose>1 0 1 0 0 0</pose>"
    write_world(bench, actor("", body + '<plugin name="p" filename="libp.so"/>'), classic=True)
    entities = WORLD | {"post": {}}
    with pytest.warns(UserWarning, match="no plug-in moves it"):
        simulation = Simulation(bench.write(entities, {"s": beam(0.1)}, duration=0.5))
    assert by_sensor(simulation.run())["s"].range.ravel() == pytest.approx(5.9, abs=1e-4)

    wander = {"type": "wander", "area": [[-3, -3], [6, 3]], "goals": [[5, 0]], "speed": 1}
    places, _ = path_of(bench.simulation(entities | {"walker": {"motion": wander}}), [0, 2])
    assert places[0] == pytest.approx([1, 0, 1])
    assert 2.5 < places[1, 0] < 3


def test_each_actor_is_one_entity_also_when_a_recordings_scenario_is_run_again(bench):
    (bench.folder / "one.sdf").write_text(f'<sdf version="1.9">{actor(STRAIGHT)}</sdf>')
    include = "<include><uri>one.sdf</uri><name>guest 1</name></include>"
    write_world(bench, actor(STRAIGHT), actor(STRAIGHT, name="other"), include)
    entities = WORLD | {"x": {"sdf": "w.sdf", "without": ["other", "guest 1"]}}
    scenario = compile_scenario(bench.write(entities | {"alone": {"sdf": "one.sdf"}}))
    parents = {name: entity.settings.parent for name, entity in scenario.model.entities.items()}
    actors = {"walker": "w", "other": "w", "guest_1": "w", "walker_2": "x"}
    assert parents == {"w": None, "x": None, "alone": None} | actors
    assert not scenario.warnings
    assert compile_scenario(scenario.resolved()).model.entities.keys() == parents.keys()


def test_actors_can_be_spawned_stopped_and_deleted(bench):
    write_world(bench, actor(STRAIGHT))
    simulation = bench.simulation(WORLD, step=0.25)
    simulation.advance(0.25)
    simulation.spawn("late", {"sdf": "w.sdf", "actor": "walker"})
    simulation.set_pose("walker", (0, 7, 1))
    simulation.advance(0.5)
    assert simulation.true_state("late").position == pytest.approx([1, 0, 1])
    assert simulation.true_state("walker").position == pytest.approx([0, 7, 1])
    simulation.delete("w")
    simulation.advance(0.5)
    assert simulation.true_state("late").position == pytest.approx([2, 0, 1])


@pytest.mark.slow
def test_a_skinned_actor_is_labelled_a_person_and_its_box_follows_its_leg(bench):
    stays = trajectory((0, 0, 0, 1, 0), (10, 0, 0, 1, 0))
    write_world(bench, actor(stays, skin(write_figure(bench.folder, "gltf"))))
    rig = {"rig": {"pose": {"xyz": [0, -3, 1], "rpy_deg": [0, 0, 90]}}}
    cam = camera(rate=1, width=60, height=60, ground_truth=["boxes_3d", "semantic"])
    found = published(bench.write(WORLD | rig, {"cam": cam}, duration=1.5, step=0.5))
    together, apart = (by_name(each)["walker"] for each in found["truth/cam/boxes_3d"])
    assert (together.box_size.x, apart.box_size.x) == pytest.approx((0.2, 0.6), abs=1e-6)
    # A pixel is 0.1 m wide there, and 30 is the shipped taxonomy's person.
    rows = [pixels(image)[35] for image in found["truth/cam/semantic"]]
    assert [np.flatnonzero(row == 30).tolist() for row in rows] == [[29, 30], [33, 34]]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (actor(trajectory((-1, 0, 0, 0, 0))), "<time> should be from 0"),
        (actor(STRAIGHT, skin("absent.dae")), "absent.dae"),
        (actor(STRAIGHT) * 2, "a second actor is called 'walker'"),
        (actor(trajectory((0, "nan", 0, 0, 0))), "nan"),
    ],
)
def test_a_bad_actor_is_refused_at_its_line(bench, written, cause):
    write_world(bench, written)
    error = bench.error(WORLD)
    assert cause in error
    assert "w.sdf:" in error
