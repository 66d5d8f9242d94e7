#!/usr/bin/env python3
"""Learns to drive round a room without touching anything, from a noisy scan alone.

It is Q-learning in a table, with nothing but NumPy and the extra `gym`. The robot cannot stop: it
only chooses among left, straight on and right. Driving straight earns a little, and a collision
costs a lot and ends the episode.
"""

import argparse
import math
import time

import numpy as np

from bm_sensors.gym import RobotEnv

SECTORS = 5  # of the scan, each with three beams
DISTANCES = (0.5, 0.9)  # m: a sector's nearest return is near, middling or far
ACTIONS = np.array([(1, 0), (-1, 1), (-1, -1)], np.float32)  # straight on, left, right
DISCOUNT = 0.9
TEST_SEEDS = 1_000_000  # and up. Training uses the seeds from 0


def block(x, y, length, width):
    return {"shape": {"box": [length, width, 1]}, "pose": {"xyz": [x, y, 0.5]}}


ROOM = {
    "version": 1,
    "duration": 20,
    "step": 0.1,
    "entities": {
        "north": block(0, 3, 6, 0.2),
        "south": block(0, -3, 6, 0.2),
        "east": block(3, 0, 0.2, 6),
        "west": block(-3, 0, 0.2, 6),
        "crate": block(1.5, 1.5, 0.8, 0.8),
        "partition": block(-2.2, -1.5, 1.6, 0.2),
        "robot": {
            "shape": {"cylinder": {"radius": 0.15, "length": 0.2}},
            "motion": {"type": "drive", "wheels": {"radius": 0.05, "separation": 0.25}},
        },
    },
    "sensors": {
        "wheels": {"type": "encoder", "parent": "robot", "rate": 5},
        "scan": {
            "type": "lidar",
            "parent": "robot",
            "pose": {"xyz": [0, 0, 0.3]},
            "rate": 10,
            "horizontal": {"samples": 3 * SECTORS, "min_deg": -84, "max_deg": 84},
            "min_range": 0.05,
            "noise": {"range": {"stddev": 0.02}},
        },
    },
}


def start_anywhere(simulation, random):
    """Put the robot somewhere in the middle of the room, facing any way."""
    x, y = random.uniform(-0.8, 0.8, 2)
    simulation.set_pose("robot", (x, y, 0), (0, 0, random.uniform(-math.pi, math.pi)))


def reward(simulation, info):
    """Truth may judge the robot, which never sees it."""
    return -5.0 if info["collided"] else info["moved"][0]


def state_of(observation):
    """The row of the table for a scan."""
    nearest = observation["scan.range"].reshape(SECTORS, -1).min(axis=1)
    return np.ravel_multi_index(np.digitize(nearest, DISTANCES), [3] * SECTORS)


def run_episode(env, table, seed, exploration=0.0):
    """Return the episode's transitions, and the metres that the robot covered."""
    random = np.random.default_rng(seed)
    state = state_of(env.reset(seed=seed)[0])
    transitions, metres = [], 0.0
    while True:
        action = table[state].argmax()
        if random.random() < exploration:
            action = random.integers(len(ACTIONS))
        observation, earned, collided, out_of_time, info = env.step(ACTIONS[action])
        following = state_of(observation)
        transitions.append((state, action, earned, following, collided))
        metres += np.linalg.norm(info["moved"])
        state = following
        if collided or out_of_time:
            return transitions, metres


def fit_table(transitions):
    """Each entry becomes the mean, over all experience, of the reward plus the value to come."""
    states, actions, earned, following, collided = map(np.array, zip(*transitions, strict=True))
    table = np.zeros((3**SECTORS, len(ACTIONS)))
    cells = np.ravel_multi_index((states, actions), table.shape)
    visits = np.bincount(cells, minlength=table.size).clip(1)
    for _ in range(50):
        targets = earned + DISCOUNT * table[following].max(axis=1) * ~collided
        table = (np.bincount(cells, targets, table.size) / visits).reshape(table.shape)
    return table


def report(title, env, table, episodes, exploration=0.0):
    runs = [run_episode(env, table, TEST_SEEDS + n, exploration) for n in range(episodes)]
    collisions = sum(transitions[-1][-1] for transitions, _ in runs)
    metres = np.mean([metres for _, metres in runs])
    print(f"{title}: {collisions} of {episodes} episodes collide; they cover {metres:.1f} m each")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=100, help="to learn from")
    parser.add_argument("--tests", type=int, default=20, help="episodes with unseen seeds")
    options = parser.parse_args()
    env = RobotEnv(
        ROOM,
        "robot",
        observations={"scan.range": (0, 3)},
        actions={"linear": (0.15, 0.6), "angular": (-1.5, 1.5)},
        period=0.3,
        start=start_anywhere,
        reward=reward,
    )
    table = np.zeros((3**SECTORS, len(ACTIONS)))
    report("Before", env, table, options.tests)
    report("At random", env, table, options.tests, exploration=1)

    began = time.process_time()
    experience = []
    for seed in range(options.episodes):
        exploration = max(0.1, 0.5 - seed / options.episodes)
        experience += run_episode(env, table, seed, exploration)[0]
        table = fit_table(experience)
    print(f"Learnt from {len(experience)} actions in {time.process_time() - began:.0f} s of CPU")
    report("After", env, table, options.tests)


if __name__ == "__main__":
    main()
