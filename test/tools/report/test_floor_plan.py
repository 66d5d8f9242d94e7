"""What the map shows of a scene, and what it cuts away."""

import numpy as np
import pytest

from bm_sensors.recording.scenery import read_scenery
from bm_sensors.tools.report.floor_plan import choose_cut, choose_view, paint_plan

RED, GREEN, BLUE = np.eye(3).tolist()
PATH = np.array([[-1.0, -1, 0], [1, -1, 0]])


def box(size, xyz, color):
    return {"shape": {"box": size}, "pose": {"xyz": xyz}, "material": {"color": color}}


@pytest.fixture
def room(recorded):
    def build(ceiling):
        entities = {
            "ground": box([500, 500, 0.1], [0, 0, -0.05], GREEN),
            "roof": box([6, 6, 0.1], [0, 0, ceiling + 0.05], RED),
            "wall": box([0.4, 6, ceiling + 0.4], [2.8, 0, ceiling / 2 - 0.2], [0.9, 0.9, 0.9]),
            "stool": box([1, 1, 0.4], [-1, 2, 0.2], BLUE),
        }
        return read_scenery(recorded(entities=entities, duration=0.01) / "truth" / "scene.npz")

    return build


@pytest.mark.parametrize("ceiling", [0.8, 2.5])
def test_a_roof_hides_neither_furniture_nor_walls(room, ceiling):
    scenery = room(ceiling)
    view = choose_view(scenery, PATH)
    image = paint_plan(scenery, view, choose_cut(scenery, PATH))

    def at(x, y):
        row, column = (view.top - y) / view.height, (x - view.left) / view.width
        return image[int(row * image.shape[0]), int(column * image.shape[1])]

    assert at(0, 0).argmax() == 1
    assert at(-1, 2).argmax() == 2
    assert at(2.8, 0).max() < 100


def test_the_view_holds_the_walls_but_not_the_whole_ground(room):
    view = choose_view(room(2.5), PATH)
    assert view.left < -1.5 and view.right > 3 and view.bottom < -3 and view.top > 3
    assert view.width < 12
