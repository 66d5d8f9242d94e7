"""Draws camera.png from the messages of one frame of config/yard.yaml.

python docs/images/draw_camera.py
"""

from itertools import combinations, product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import hsv_to_rgb
from matplotlib.patches import Rectangle
from PIL import Image
from scipy.spatial.transform import Rotation

from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import ListSink
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import Override

HERE = Path(__file__).parent
WIDTH, HEIGHT, GAP = 1200, 750, 6
SCENERY = {"ground", "vegetation", "building", "door", "tree", "container"}
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
EDGES = [(a, b) for a, b in combinations(CORNERS, 2) if np.abs(a - b).sum() == 1]


def capture():
    changes = {"width": WIDTH, "height": HEIGHT, "supersampling": 3}
    overrides = [Override(f"sensors.cam.{key}", value, "script") for key, value in changes.items()]
    scenario, codec = (
        compile_scenario(HERE.parents[1] / "config/yard.yaml", overrides),
        codec_in_use(),
    )
    engine, sink, found = Engine(scenario, codec=codec), ListSink(lambda s: not s.on_request), {}
    engine.add_sink(sink)
    while "cam/image_raw" not in found:
        engine.step()
        for spec, _, data in sink.take()[0].messages:
            found[spec.topic] = codec.deserialize(data, spec.type)
    return found, engine.sensors["cam"].pipeline.sensor.lens


def xyz(point):
    return np.array((point.x, point.y, point.z))


def main():
    found, lens = capture()
    color = found["cam/image_raw"].data.reshape(HEIGHT, WIDTH, 3)
    depth = found["cam/depth"].data.view("<f4").reshape(HEIGHT, WIDTH)
    instance = found["truth/cam/instance"].data.view("<i4").reshape(HEIGHT, WIDTH)
    labels = found["truth/cam/boxes_2d"].objects
    things = [label for label in labels if label.class_name not in SCENERY]
    masks, colors = np.full(color.shape, 0.1), {}
    for index, label in enumerate(labels):
        strength = (0.3, 0.36 + index % 4 * 0.06) if label.class_name in SCENERY else (0.7, 1)
        colors[label.name] = hsv_to_rgb((index * 0.382 % 1, *strength))
        masks[instance == label.instance_id] = colors[label.name]

    small = ((HEIGHT - GAP) / 2 * WIDTH / HEIGHT, (HEIGHT - GAP) / 2)
    whole = np.array((WIDTH + GAP + small[0], HEIGHT)).round()
    figure = plt.figure(figsize=whole / 100, dpi=100)

    def panel(corner, size, title, image, **options):
        axes = figure.add_axes((*(corner / whole), *(size / whole)))
        axes.imshow(image, extent=(0, WIDTH, HEIGHT, 0), aspect="auto", **options)
        axes.set(xlim=(0, WIDTH), ylim=(HEIGHT, 0))
        axes.axis("off")
        plate = {"color": "black", "alpha": 0.6, "pad": 5, "linewidth": 0}
        where = {"xycoords": "axes fraction", "textcoords": "offset points"}
        axes.annotate(title, (0, 0), (9, 11), color="white", size=14, bbox=plate, **where)
        return axes

    main = panel((0, 0), (WIDTH, HEIGHT), "Colour, with 2D boxes and visible fractions", color)
    shades = plt.get_cmap("turbo_r").with_extremes(bad="0.1")
    upper = (WIDTH + GAP, small[1] + GAP)
    panel(
        upper, small, "Depth, with noise and holes", depth, cmap=shades, norm="log", vmin=3, vmax=40
    )
    lower = panel((WIDTH + GAP, 0), small, "Instances and 3D boxes", masks)
    for label in things:
        left, top, right, bottom = label.whole_box
        shade = colors[label.name]
        main.add_patch(
            Rectangle((left, top), right - left, bottom - top, fill=False, ec=shade, lw=1.3)
        )
        share = f" {label.visible_fraction:.0%}" if label.visible_fraction < 0.95 else ""
        below = label.class_name == "pallet"
        place = {"y": bottom + 3, "va": "top"} if below else {"y": top - 2, "va": "bottom"}
        plate = {"color": shade, "pad": 1.5, "linewidth": 0}
        main.text(left + 1, s=label.class_name + share, size=10.5, bbox=plate, **place)
        q = label.pose.orientation
        for ends in EDGES:
            along = np.linspace(*ends, 8) * xyz(label.box_size)
            points = Rotation.from_quat((q.x, q.y, q.z, q.w)).apply(along) + xyz(label.box_center)
            lower.plot(*(lens.project(points) + 0.5).T, color="white", lw=0.6, alpha=0.85)
    figure.canvas.draw()
    picture = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
    picture.save(HERE / "camera.png", optimize=True)


if __name__ == "__main__":
    main()
