import numpy as np
import pytest
from PIL import Image

from bm_sensors.core.errors import InputError
from bm_sensors.formats.heightmap import read_heightmap

LEVELS = np.array([[0, 1, 4], [0, 0, 2]])


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", (LEVELS * 50).astype(np.uint8)),
        ("a.pgm", (LEVELS * 50).astype(np.uint8)),
        ("a.png", (LEVELS * 10_001).astype(np.uint16)),
        ("a.tif", LEVELS.astype(np.float32)),
        ("a.png", np.dstack([LEVELS * 50, LEVELS * 0, LEVELS * 0 + 9]).astype(np.uint8)),
    ],
)
def test_the_top_is_north_and_the_brightest_pixel_is_the_full_height(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    mesh = read_heightmap(tmp_path / name, (10, 6, 2))
    south, north = [[-5, -3, 0], [0, -3, 0], [5, -3, 1]], [[-5, 3, 0], [0, 3, 0.5], [5, 3, 2]]
    assert mesh.vertices.tolist() == south + north
    a, b, c = mesh.vertices[mesh.triangles].swapaxes(0, 1)
    assert np.cross(b - a, c - a)[:, 2].tolist() == [30] * 4


def test_bad_images_are_named(tmp_path):
    path = tmp_path / "a.png"
    Image.new("L", (1, 5)).save(path)
    with pytest.raises(InputError, match=r"a\.png: .* not 1 × 5"):
        read_heightmap(path, (1, 1, 1))
    for data, cause in ((b"P5 9 9 255 abc", "cut short"), (b"words", "not a PNG")):
        path.write_bytes(data)
        with pytest.raises(InputError, match=cause):
            read_heightmap(path, (1, 1, 1))


@pytest.mark.slow
def test_a_side_may_have_4097_pixels(tmp_path):
    Image.new("L", (4097, 4097), 9).save(tmp_path / "a.png", compress_level=1)
    assert read_heightmap(tmp_path / "a.png", (1, 1, 1)).triangles.shape == (2 * 4096**2, 3)
    Image.new("1", (4098, 4098)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="more pixels than 4097 × 4097"):
        read_heightmap(tmp_path / "a.png", (1, 1, 1))
