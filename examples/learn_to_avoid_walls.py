#!/usr/bin/env python3
"""Learns to drive round a room without touching anything, from a noisy scan alone.

The robot cannot stop. It steers by a weighted sum of how near things are to its right, ahead and
to its left, and the cross-entropy method finds the weights. It needs NumPy and the extra `gym`.
"""

import argparse
import math
import time

import numpy as np

from bm_sensors.gym import RobotEnv

SECTORS = 3  # of the scan, each with one weight
REACH = 1.0  # m, beyond which the robot ignores what it sees
MARGIN = 0.4  # m that it should keep free round its centre
SPREAD = 5.0  # of the weights that are tried first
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
            "motion": {
                "type": "drive",
                "wheels": {"radius": 0.05, "separation": 0.25},
                "max_acceleration": 2,
            },
        },
    },
    "sensors": {
        "wheels": {"type": "encoder", "parent": "robot", "rate": 5},
        "scan": {
            "type": "lidar",
            "parent": "robot",
            "pose": {"xyz": [0, 0, 0.3]},
            "rate": 10,
            "horizontal": {"samples": 10 * SECTORS, "min_deg": -84, "max_deg": 84},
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
    """The metres moved forward. Truth may judge the robot, which never sees it."""
    return -5.0 if info["collided"] else info["moved"][0]


def policy(weights, ranges):
    """The action for a scan: the harder it turns, the slower it goes."""
    nearness = 1 - ranges.reshape(SECTORS, -1).min(axis=1) / REACH
    turn = math.tanh(weights @ nearness)
    return np.array([1 - 2 * abs(turn), turn], np.float32)


def run_episode(env, weights, seed):
    """Return the episode's score, whether it ended in a collision, and the metres covered."""
    observation, _ = env.reset(seed=seed)
    score = metres = 0.0
    collided = out_of_time = False
    while not (collided or out_of_time):
        action = policy(weights, observation["scan.range"])
        observation, earned, collided, out_of_time, info = env.step(action)
        # Collisions are too rare to learn from alone, so a near miss costs something too.
        score += earned - 3 * max(MARGIN - observation["scan.range"].min(), 0)
        metres += np.linalg.norm(info["moved"])
    return score, collided, metres


def learn(env, generations, candidates, random):
    """Try weights from a normal distribution, and fit it to the best quarter, again and again."""
    mean, spread = np.zeros(SECTORS), np.full(SECTORS, SPREAD)
    for generation in range(generations):
        tried = random.normal(mean, spread, (candidates, SECTORS))
        # One seed gives all of them the same start and the same noise, so the contest is fair.
        scores = [run_episode(env, weights, seed=generation)[0] for weights in tried]
        best = tried[np.argsort(scores)[-math.ceil(candidates / 4) :]]
        mean, spread = best.mean(axis=0), best.std(axis=0) + SPREAD / 10
        print(f"Generation {generation + 1}: the mean score is {np.mean(scores):.1f}", flush=True)
    return mean


def report(title, env, policies):
    """Run each set of weights on a seed that training has not seen."""
    runs = [run_episode(env, weights, TEST_SEEDS + n) for n, weights in enumerate(policies)]
    _, collisions, metres = np.sum(runs, axis=0)
    text = f"{collisions:.0f} of {len(runs)} episodes collide, and they cover"
    print(f"{title}: {text} {metres / len(runs):.1f} m each", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--generations", type=int, default=4)
    parser.add_argument("--candidates", type=int, default=16, help="in each generation")
    parser.add_argument("--tests", type=int, default=20, help="episodes before and after")
    parser.add_argument("--seed", type=int, default=0, help="of the weights that are tried")
    options = parser.parse_args()
    env = RobotEnv(
        ROOM,
        "robot",
        observations={"scan.range": (0, REACH)},
        actions={"linear": (0.15, 0.6), "angular": (-1.5, 1.5)},
        period=0.3,
        start=start_anywhere,
        reward=reward,
    )
    random = np.random.default_rng(options.seed)
    report("Before", env, random.normal(0, SPREAD, (options.tests, SECTORS)))

    began = time.process_time()
    weights = learn(env, options.generations, options.candidates, random)
    print(f"Learnt the weights {weights.round(1)} in {time.process_time() - began:.0f} s of CPU")
    report("After", env, [weights] * options.tests)


if __name__ == "__main__":
    main()
