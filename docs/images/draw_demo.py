"""Draws demo.png from a recording of the demo: python docs/images/draw_demo.py DIR"""

import sys
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from bm_sensors.core.time import SECOND
from bm_sensors.recording.reader import Recording
from bm_sensors.tools.plotting import new_figure, plot_style, png
from bm_sensors.tools.report.map_plot import Map
from bm_sensors.tools.report.scans import NIGHT, draw_scan
from bm_sensors.tools.report.summary import summarise

WIDTH, SPLIT, FOOT = 13.0, 0.55, 0.42  # inches, the map's share of them, inches


def main(folder: Path) -> None:
    recording = summarise(Recording(folder))
    plan, robot = Map(recording), recording.paths[0].truth
    sweep = next(s.scan for s in recording.sensors if s.capability.name == "points")
    assert robot is not None and sweep is not None
    row = robot.stamps.searchsorted(sweep.stamp)
    heading = float(np.degrees(np.arctan2(robot.forward[row, 1], robot.forward[row, 0])))

    height = WIDTH * SPLIT * plan.view.height / plan.view.width + FOOT
    foot = FOOT / height
    with plot_style():
        figure = new_figure(height, WIDTH)
        figure.set_facecolor(NIGHT)
        left = figure.add_axes((0, foot, SPLIT, 1 - foot))
        lines = plan.draw(left)
        (ring,) = left.plot(*robot.position[row, :2], "o", mfc="none", mec=NIGHT, ms=11, mew=1.6)
        left.set_axis_off()
        shown = {
            "true path": lines["true path of robot"],
            "wheel odometry": lines["odometry of robot"],
            "GNSS fixes": lines["fixes of gps"],
            "person": lines["true path of person"],
            "LiDAR sweep": ring,
        }
        figure.add_axes((0, 0, SPLIT, foot), facecolor="#f2f4f7", xticks=[], yticks=[]).legend(
            shown.values(), shown.keys(), loc="center", ncol=5, fontsize=10
        )
        right = figure.add_axes((SPLIT, foot, 1 - SPLIT, 1 - foot))
        # Seen from the south-east, to face the front of the house.
        draw_scan(right, sweep, 30, heading - 35, by_height=True)
        caption = f"The 16-beam LiDAR's sweep at {sweep.stamp / SECOND:.1f} s, coloured by height"
        figure.text(
            (1 + SPLIT) / 2, foot / 2, caption, c="white", ha="center", va="center", size=10
        )
        image = Image.open(BytesIO(png(figure))).convert("RGB")
    image.save(Path(__file__).with_name("demo.png"), optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
