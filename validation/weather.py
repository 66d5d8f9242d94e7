"""Draws maximum range and point loss against rain and visibility, beside published figures.

    python validation/weather.py [-o docs/images/weather.png]

Every curve is measured on simulated scans. Maximum range is that of the farthest target seen, of
400 that are all detectable to 100 m in clear air. Point loss is that of a VLP-16 at a crossing.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from street import write_street

from bm_sensors.simulation import Simulation
from bm_sensors.tools.plotting import INK, color, new_figure, plot_style, png

RAIN_MODELS = ("carbonneau", "linnhoff", "goodin")
SPACING, TARGETS = 0.25, 400  # m
MOR = 3.912 / 2.996  # our visibility, at 2 % contrast, for each metre of it at 5 %
# By rain rate: the range at which exp(−2αz) / z² falls to 1 / (100 m)², with each paper's α.
FROM_THE_FORMULAS = {
    "carbonneau": {1: 97.6, 10: 90.1, 25: 83.6, 50: 76.9},
    "linnhoff": {1: 99.2, 10: 93.1, 25: 85.0, 50: 75.0},
    "goodin": {1: 56.7, 10: 30.1, 25: 22.0, 50: 17.0},
}
HAHNER = {50 * MOR: 23.9, 100 * MOR: 35.0}  # the same, by visibility


def _scans(
    folder: Path, mesh: str, sensor: dict[str, Any], model: str, levels: Sequence[float]
) -> np.ndarray:
    """The ranges of one scan at each rain rate or visibility."""
    state, kind = ("visibility", "fog") if model == "kim" else ("rain_mm_h", "rain")
    weather = {"rain": None, "fog": None} | {kind: model}
    weather |= {"drop_probability": 0} if kind == "rain" else {}
    scenario = {
        "version": 1,
        "duration": len(levels) / 10,
        "environment": {state: [[k / 10, float(level)] for k, level in enumerate(levels)]},
        "entities": {"scene": {"shape": {"mesh": mesh}}, "post": {}},
        "sensors": {"lidar": {"parent": "post", "rate": 10, "environment": weather, **sensor}},
    }
    (folder / "weather.yaml").write_text(json.dumps(scenario))
    return np.array([m.values["range"].ravel() for m in Simulation(folder / "weather.yaml").run()])


def maximum_range(folder: Path, model: str, levels: Sequence[float]) -> np.ndarray:
    distances = SPACING * np.arange(1, TARGETS + 1)
    plates = []
    for k, distance in enumerate(distances):
        plate = trimesh.creation.box((0.01, distance / 200, 1)).apply_translation(
            (distance + 0.005, 0, 0)
        )
        turn = trimesh.transformations.rotation_matrix(2 * np.pi * k / TARGETS, (0, 0, 1))
        plates.append(plate.apply_transform(turn))
    trimesh.util.concatenate(plates).export(folder / "spiral.ply")
    sensor = {
        "type": "lidar",
        "horizontal": {"samples": TARGETS, "min_deg": 0, "max_deg": 360},
        "max_range": 200,
        "detection": {"range": 100.001, "reflectivity": 0.5},
    }
    seen = np.isfinite(_scans(folder, "spiral.ply", sensor, model, levels))
    return np.where(seen, distances, 0).max(1)


def point_loss(folder: Path, model: str, levels: Sequence[float]) -> np.ndarray:
    """Per cent of the points in clear air, without false returns."""
    along = np.linspace(-60, 60, 121)
    roads = [np.column_stack((along, 0 * along + side)) for side in (-8, 0, 8)]
    write_street(folder / "street.ply", np.vstack([*roads, *(road[:, ::-1] for road in roads)]))
    # Level, it would lose each ring on the ground all at once.
    pose = {"xyz": [0, 0, 1.8], "rpy_deg": [0, 1, 0]}
    sensor, clear = {"device": "vlp16", "pose": pose}, 1e5 * (model == "kim")
    points = np.isfinite(_scans(folder, "street.ply", sensor, model, [clear, *levels])).sum(1)
    return 100 * (1 - points[1:] / points[0])


def draw(folder: Path) -> bytes:
    rates, visibilities = np.linspace(0, 50**0.5, 31) ** 2, np.geomspace(20, 10_000, 31)
    figure = new_figure(7.4)
    (rain_range, fog_range), (rain_loss, fog_loss) = axes = figure.subplots(
        2, 2, sharex="col", sharey="row"
    )
    hollow = {"linestyle": "none", "marker": "o", "markerfacecolor": "none"}
    for index, model in enumerate((*RAIN_MODELS, "kim")):
        levels, column = (visibilities, 1) if model == "kim" else (rates, 0)
        for plot, measure in zip(axes[:, column], (maximum_range, point_loss), strict=True):
            plot.plot(
                levels, measure(folder, model, levels), color=color(index), lw=1.6, label=model
            )
        published = FROM_THE_FORMULAS.get(model, HAHNER)
        label = {"goodin": "computed from each paper's formula", "kim": "computed from Hahner 2021"}
        axes[0, column].plot(
            *zip(*published.items(), strict=True), color=INK, label=label.get(model), **hollow
        )
    # A triangle that points down is an upper bound.
    measured = (
        (fog_range, [40 * MOR], [25], "v", "under 25 m (Bijelic 2018)"),
        (fog_range, [50 * MOR] * 2, [20, 30], "_-", "metal lost at 20 to 30 m (Kim 2023)"),
        (rain_loss, [30, 40], [56, 56], "v-", "up to 56 % on targets (Kim 2023)"),
    )
    for plot, x, y, style, text in measured:
        plot.plot(x, y, style, color=INK, lw=1, label=f"measured: {text}")
    rain_range.set(title="Rain", ylabel="Maximum range, m", ylim=(0, 103))
    fog_range.set(title="Fog", xscale="log")
    rain_loss.set(
        xlabel="Rain rate, mm/h", ylabel="Points lost by a VLP-16 at a crossing, %", ylim=(0, 100)
    )
    fog_loss.set(xlabel="Visibility at 2 % contrast, m")
    for plot, place in zip(
        axes.flat, ("center right", "lower right", "upper left", "upper right"), strict=True
    ):
        plot.legend(loc=place)
    figure.tight_layout()
    return png(figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = Path(__file__).parents[1] / "docs" / "images" / "weather.png"
    parser.add_argument("-o", "--output", type=Path, default=default)
    output = parser.parse_args().output
    with tempfile.TemporaryDirectory() as name, plot_style():
        folder = Path(name)
        output.write_bytes(draw(folder))
        print(f"{'':28}{'maximum range, m':>18}{'points lost, %':>16}")
        cases = [(model, 40, "40 mm/h") for model in RAIN_MODELS]
        for model, level, text in (*cases, *(("kim", v * MOR, f"{v} m at 5 %") for v in (40, 50))):
            reach, loss = (f(folder, model, [level])[0] for f in (maximum_range, point_loss))
            print(f"{model:12}{text:16}{reach:18.2f}{loss:16.1f}")
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
