"""The Gymnasium environment."""

import re
import runpy

import numpy as np
import pytest
from scenarios import ROOT, G, box, by_sensor, drive, fan, wall

from bm_sensors.simulation import InputError, Simulation

gymnasium = pytest.importorskip("gymnasium")
from gymnasium.utils.env_checker import check_env  # noqa: E402

from bm_sensors.gym import RobotEnv  # noqa: E402

ABOVE = {"parent": "cart", "pose": {"xyz": [0, 0, 0.3]}, "rate": 20}
SCENARIO = {
    "version": 1,
    "duration": 2,
    "step": 0.05,
    "entities": {"wall": wall(1), "cart": box((0.3, 0.3, 0.2), motion=drive())},
    "sensors": {
        "wheels": {"type": "encoder", "parent": "cart", "rate": 20},
        "beam": {"type": "range", "noise": {"range": {"stddev": 0.1}}, **ABOVE},
        "scan": {"type": "lidar", "horizontal": fan(3, 0, 180), **ABOVE},
        "bumper": {"type": "contact", "parent": "cart", "rate": 20},
    },
}
ARGUMENTS = {
    "scenario": SCENARIO,
    "entity": "cart",
    "observations": {
        "beam.range": (0, 2),
        "scan.range": (0, 5),
        "bumper.in_contact": None,
        "cart/odom.twist": (-3, 3),
    },
    "actions": {"linear": (0, 1), "angular": (-2, 2)},
}


def make(**changes):
    return RobotEnv(**ARGUMENTS | changes)


def test_it_passes_gymnasiums_checks_without_a_warning(recwarn):
    check_env(gymnasium.make("bm_sensors.gym:BmSensors-v0", **ARGUMENTS).unwrapped)
    assert not [str(warning.message) for warning in recwarn]


def test_an_observation_is_the_latest_delivery_of_the_run_with_that_seed():
    late = {"sensors.beam.latency.mean": 0.12}
    env = make(overrides=late)
    first, info = env.reset(seed=4)
    second = env.step(np.array([-1, 0]))[0]
    beam = by_sensor(Simulation(SCENARIO, seed=4, overrides=late).advance(0.25))["beam"]
    assert info["time"] == 0.15
    assert [first["beam.range"][0], second["beam.range"][0]] == [beam.range[0], beam.range[-1]]
    assert second["scan.range"].ravel() == pytest.approx([1, 5, 5])  # no return is the top


def test_it_takes_the_render_mode_that_libraries_pass():
    assert make(render_mode=None).render_mode is None
    with pytest.raises(TypeError, match="render_mode must be None"):
        make(render_mode="rgb_array")


def test_to_be_carried_between_periods_earns_no_reward():
    env = make()
    env.reset(seed=0)
    env.simulation.set_pose("cart", (0.5, 0, 0))
    assert env.step([-1, 0])[1] == pytest.approx(0)


def test_a_drawn_seed_replays_its_episode():
    draws = []
    env = make(start=lambda simulation, random: draws.append(random.random()))
    env.reset(seed=1)
    observation, info = env.reset()
    assert env.reset(seed=info["seed"])[0]["beam.range"] == observation["beam.range"]
    assert draws[0] != draws[1] == draws[2]


def test_an_action_holds_for_its_period_and_a_collision_ends_the_episode():
    env = make(period=1, overrides={"duration": 9})
    env.reset(seed=0)
    observation, reward, terminated, truncated, info = env.step([0, 0])
    assert observation["cart/odom.twist"] == pytest.approx([0.5, 0, 0], abs=0.01)
    assert (terminated, truncated, info["collided"]) == (False, False, False)
    assert reward == info["position"][0] == pytest.approx(0.5 - 0.5**2 / 2)  # at 1 m/s²
    assert env.step([7, 0])[1:4] == (-1, True, False)


def test_what_may_be_touched_is_no_collision_and_the_duration_truncates():
    env = make(period=1, overrides={"evaluate.cart": {"no_contact": True, "may_touch": ["wall"]}})
    env.reset(seed=0)
    env.step([1, 0])
    observation, _, terminated, truncated, _ = env.step([1, 0])
    assert (observation["bumper.in_contact"][0], terminated, truncated) == (1, False, True)


def test_actions_reach_a_body_with_dynamics():
    body = box((0.1, 0.1, 0.1), (0, 0, 9), mass=2, motion={"type": "dynamics"})
    imu = {"type": "imu", "parent": "body", "rate": 100}
    scenario = {"version": 1, "entities": {"body": body}, "sensors": {"imu": imu}}
    env = RobotEnv(scenario, "body", {"imu.accel": (-50, 50)}, {"thrust.z": (0, 8 * G)})
    env.reset(seed=0)
    assert env.step([0])[0]["imu.accel"] == pytest.approx([0, 0, 2 * G], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_the_vector_wrappers_give_each_seeds_own_episode(mode):
    single = make(period=0.5)
    expected = []
    for seed in (5, 6):
        single.reset(seed=seed)
        expected.append(single.step([0, 0])[0]["beam.range"])
    envs = gymnasium.make_vec("BmSensors-v0", 2, mode, period=0.5, **ARGUMENTS)
    try:
        envs.reset(seed=5)
        steps = [envs.step(np.zeros((2, 2), np.float32)) for _ in range(5)]
    finally:
        envs.close()
    assert np.array_equal(steps[0][0]["beam.range"], expected)
    assert steps[3][2].all() and steps[4][4]["time"].max() < 0.5  # at the wall, and then anew


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"entity": "car"}, "entity: unknown entity 'car'; did you mean 'cart'?"),
        ({"period": 0.07}, "period: should be a whole number of the scenario's steps of 0.05 s"),
        ({"observations": {"cart.position": (0, 1)}}, "cart.position: unknown sensor 'cart'"),
        ({"observations": {"beam.ranges": (0, 1)}}, "unknown value 'ranges'; did you mean"),
        ({"observations": {"cart/odom.pose": None}}, "no bounds of its own, so give (low, high)"),
        ({"observations": {"scan.range": (0, np.inf)}}, "should be (low, high), finite and rising"),
        ({"actions": {"thrust.z": (0, 1)}}, "actions.thrust.z: for 'cart', unknown command"),
        ({"observations": ["beam.range"]}, "observations: should be a mapping of names to (low"),
        ({"actions": ["linear"]}, "actions: should be a mapping of names to (low, high)"),
        ({"overrides": {"sensors.beam.latency.mean": 20}}, "beam delivered nothing in an episode"),
    ],
)
def test_a_mistake_is_named(changes, error):
    with pytest.raises(InputError, match=re.escape(error)):
        make(**changes).reset()


@pytest.mark.parametrize("action", [[0], [0, np.nan]])
def test_a_bad_action_takes_no_step(action):
    env = make()
    time = env.reset()[1]["time"]
    with pytest.raises(ValueError, match="a number for each of linear, angular"):
        env.step(action)
    assert env.simulation.time == time


def test_actions_set_the_speeds_of_rotors():
    rotors = [{"xyz": [0, 0, 0], "direction": way, "motor_constant": 1e-5} for way in ("cw", "ccw")]
    body = box((0.1, 0.1, 0.1), (0, 0, 9), mass=1, motion={"type": "dynamics", "rotors": rotors})
    imu = {"type": "imu", "parent": "body", "rate": 100}
    scenario = {"version": 1, "entities": {"body": body}, "sensors": {"imu": imu}}
    speeds = {"rotor_speeds.1": (0, 700), "rotor_speeds.0": (0, 1400)}
    env = RobotEnv(scenario, "body", {"imu.accel": (-50, 50)}, speeds, period=0.2)
    env.reset(seed=0)
    assert env.step([1, 0])[0]["imu.accel"][2] == pytest.approx(2e-5 * 700**2, rel=0.02)


@pytest.mark.slow
def test_the_example_learns_and_reports(monkeypatch, capsys):
    line = ["example", "--generations", "1", "--candidates", "2", "--tests", "1"]
    monkeypatch.setattr("sys.argv", line)
    example = runpy.run_path(str(ROOT / "examples" / "learn_to_avoid_walls.py"))
    example["ROOM"]["duration"] = 3
    example["main"]()
    assert re.search(r"(?s)Before: .*Learnt the weights.*After: . of 1 ", capsys.readouterr().out)

    # Driving straight on meets a wall. Turning away from what is near does not.
    example["ROOM"]["duration"] = 9
    ranges = {"linear": (0.15, 0.6), "angular": (-1.5, 1.5)}
    start = example["start_anywhere"]
    env = RobotEnv(
        example["ROOM"], "robot", {"scan.range": (0, 1)}, ranges, period=0.3, start=start
    )
    straight, turning = (example["run_episode"](env, np.array(w), 0) for w in ([0] * 3, [5, 8, -2]))
    assert straight[1] and not turning[1] and turning[0] > straight[0]
