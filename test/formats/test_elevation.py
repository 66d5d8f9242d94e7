"""Elevation models, against the rules of gz-common's Dem.cc."""

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.transform import Affine

from bm_sensors.core.errors import InputError
from bm_sensors.formats.heightmap import read_heightmap, read_sdf_heightmap

LEVELS = np.array([[0, 1, 4], [0, 3, 2], [2, 0, 0]])
HEIGHTS = LEVELS[::-1] * 2.5  # at a size of 10 m


def save(path, values, driver="GTiff", **keys):
    bands = np.reshape(values, (-1, *values.shape[-2:]))
    count, height, width = bands.shape
    place = {"crs": "EPSG:32632", "transform": Affine(30, 0, 5e5, 0, -30, 5e6)}
    with rasterio.open(
        path, "w", driver, width, height, count, dtype=values.dtype, **place, **keys
    ) as f:
        f.write(bands)
    return path


@pytest.mark.parametrize(
    ("name", "dtype", "keys"),
    [
        ("a.tif", "int16", {"compress": "lzw", "predictor": 2}),
        ("a.TIF", "float32", {"compress": "deflate", "predictor": 3, "tiled": True}),
        ("a.tiff", "float64", {"compress": "zstd", "bigtiff": "yes"}),
        ("a.asc", "float32", {"driver": "AAIGrid"}),
    ],
)
@pytest.mark.parametrize("lowest", [1200, -4000])
def test_the_span_is_scaled_and_sdf_keeps_the_lowest_elevation(tmp_path, name, dtype, keys, lowest):
    path = save(tmp_path / name, (lowest + 50 * LEVELS).astype(dtype), **keys)
    assert read_sdf_heightmap(path, (40, 20, 10)).heights == pytest.approx(lowest + HEIGHTS)
    terrain = read_heightmap(path, (40, 20, 10))
    assert terrain.heights == pytest.approx(HEIGHTS)
    assert terrain.extent == (40, 20)


@pytest.mark.parametrize(
    ("gap", "nodata", "dtype"),
    [
        (-32768, -32768, "int16"),
        (65535, 65535, "uint16"),
        (np.nan, np.nan, "float32"),
        (-3.4028235e38, -3.4028234663852886e38, "float32"),
        (-9999, None, "float32"),
    ],
)
def test_cells_without_data_lie_at_the_lowest_elevation(tmp_path, gap, nodata, dtype):
    values = (500 + LEVELS).astype(dtype)
    values[0, 0] = gap
    path = save(tmp_path / "a.tif", values, nodata=nodata)
    assert read_sdf_heightmap(path, (1, 1, 10)).heights == pytest.approx(500 + HEIGHTS)


def test_sdf_pads_an_oblong_model_on_the_right_or_at_the_bottom(tmp_path):
    wide = np.array([[7, 8, 9], [9, 9, 9]], "int16")
    padded = np.array([[7, 8, 9], [9, 9, 9], [7, 7, 7]])
    for values, wanted in ((wide, padded), (wide.T, padded.T)):
        terrain = read_sdf_heightmap(save(tmp_path / "a.tif", values), (1, 1, 2))
        assert terrain.heights[::-1] == pytest.approx(wanted)


def test_without_a_size_a_model_has_its_true_one(tmp_path):
    path = save(tmp_path / "a.tif", 700.0 + LEVELS)
    terrain = read_sdf_heightmap(path, None)
    assert terrain.extent == (90, 90)
    assert terrain.heights == pytest.approx(700 + LEVELS[::-1])

    with rasterio.open(path, "r+") as raster:
        raster.crs, raster.transform = "EPSG:4326", Affine(1 / 60, 0, 10, 0, -1 / 60, 60)
    # A minute of latitude is a nautical mile, and one of longitude half of that at 60° north.
    assert read_sdf_heightmap(path, None).extent == pytest.approx((1.5 * 1852, 3 * 1852), rel=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_text_grid_may_come_from_a_windows_editor(tmp_path, encoding):
    path = save(tmp_path / "a.asc", LEVELS.astype("int16"), "AAIGrid")
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert read_heightmap(path, (1, 1, 10)).heights == pytest.approx(HEIGHTS)


def test_a_plain_tiff_is_an_image_to_a_scenario_and_an_elevation_model_to_sdf(tmp_path):
    Image.fromarray((LEVELS + 4).astype(np.float32)).save(tmp_path / "a.tif")
    assert read_heightmap(tmp_path / "a.tif", (1, 1, 10)).heights == pytest.approx(5 + HEIGHTS / 2)
    assert read_sdf_heightmap(tmp_path / "a.tif", (1, 1, 10)).heights == pytest.approx(4 + HEIGHTS)


def test_bad_files_are_named(tmp_path):
    path = tmp_path / "a.tif"
    whole = save(path, np.random.default_rng(0).random((99, 99))).read_bytes()
    for data, cause in (
        (b"", "empty"),
        (b"words", "not an elevation model"),
        (whole[: len(whole) // 2], "cut short"),
        (save(path, np.ones((3, 2, 2))).read_bytes(), "3 bands"),
        (save(path, np.ones((2, 2)), nodata=1).read_bytes(), "no elevation"),
        (save(path, np.ones((1, 5))).read_bytes(), "not 5 × 1"),
    ):
        path.write_bytes(data)
        for read in (read_heightmap, read_sdf_heightmap):
            with pytest.raises(InputError, match=rf"a\.tif: .*{cause}"):
                read(path, (1, 1, 1))
