"""Fog scatters the light that there is, and a file's lamps shine as its numbers say."""

import math

import numpy as np
import pytest
from cameras import colored, shoot, srgb
from scenarios import box, wall
from scipy.integrate import quad

from bm_sensors.geometry.appearance import srgb_to_linear

NIGHT = {"sun": {"intensity": 0}, "ambient": {"intensity": 0}}
PIXEL = {"width": 1, "height": 1}
HORIZON = srgb_to_linear([0.82, 0.87, 0.92])


def in_fog(bench, lighting, things=None):
    top = {"lighting": lighting, "environment": {"visibility": 20}}
    return shoot(bench, things or {}, top=top, environment={"fog": True}, **PIXEL)["image_raw"][
        0, 0
    ]


@pytest.mark.parametrize("ambient", [0, 0.05, 1])
def test_fog_is_as_bright_as_the_daylight(bench, ambient):
    lighting = NIGHT | {"ambient": {"intensity": ambient}}
    found = in_fog(bench, lighting, {"w": wall(10, **colored(0))})
    assert np.abs(found - srgb(HORIZON * ambient * (1 - math.sqrt(0.02)))).max() <= 1


def test_a_sun_that_has_set_lights_no_fog(bench):
    assert not in_fog(bench, NIGHT | {"sun": {"elevation_deg": -10}}).any()


def test_the_sky_is_dark_at_night_unless_its_colour_is_given(bench):
    assert not shoot(bench, {}, top={"lighting": NIGHT}, **PIXEL)["image_raw"].any()
    lighting = NIGHT | {"sky": {"horizon": [1, 0, 0]}}
    assert shoot(bench, {}, top={"lighting": lighting}, **PIXEL)["image_raw"][0, 0, 0] == 255


@pytest.mark.parametrize("aside", [0.5, 3])
def test_a_lamp_glows_by_the_integral_of_single_scattering(bench, aside):
    extinction = -math.log(0.02) / 20

    def scattered(t):
        distance = math.hypot(t - 5, aside)
        return extinction / 4 * 5 / distance**2 * math.exp(-extinction * (t + distance))

    found = in_fog(bench, NIGHT | {"lamps": {"a": {"xyz": [5, aside, 0], "intensity": 5}}})
    assert srgb_to_linear(found / 255) == pytest.approx(
        quad(scattered, 0, 200, points=[5])[0], rel=0.06
    )


def lit_floor(bench, light, x):
    """The light on a white floor, `x` from the point 2 m under a lamp."""
    (bench.folder / "w.sdf").write_text(f"""<sdf version="1.9"><world name="w">
      <scene><ambient>0 0 0 1</ambient></scene>{light}<model name="m"><link name="l"/></model>
      </world></sdf>""")
    things = {"w": {"sdf": "w.sdf"}, "floor": box((99, 99, 1), (0, 0, -0.5), **colored(1))}
    rig = {"pose": {"xyz": [x, 0, 1], "rpy_deg": [0, 90, 0]}}
    image = shoot(bench, things, rig, {"lighting": {}}, gamma="linear", **PIXEL)["image_raw"]
    return image[0, 0, 0] / 255


LAMP = """<light name="l" type="{}"><pose>0 0 2 0 0 0</pose><diffuse>1 1 1 1</diffuse>
  <attenuation><range>5</range><constant>0.5</constant><linear>0.2</linear>
    <quadratic>0.1</quadratic></attenuation>
  <spot><inner_angle>1</inner_angle><outer_angle>2</outer_angle><falloff>1</falloff></spot>
  </light>"""


@pytest.mark.parametrize(("kind", "x"), [("point", 2), ("point", 5), ("spot", 2), ("spot", 4)])
def test_a_files_lamp_has_its_attenuation_range_and_cone(bench, kind, x):
    distance = math.hypot(x, 2)
    cosine = 2 / distance
    expected = cosine / (0.5 + 0.2 * distance + 0.1 * distance**2) * (distance < 5)
    if kind == "spot":
        expected *= np.clip((cosine - math.cos(1)) / (math.cos(0.5) - math.cos(1)), 0, 1)
    assert lit_floor(bench, LAMP.format(kind), x) == pytest.approx(expected, abs=1 / 255)


def test_lamps_that_would_overexpose_a_world_are_dimmed_alike(bench):
    lamps = "".join(LAMP.format("point").replace('"l"', f'"{name}"') for name in "abcd")
    below, aside = (2 / d / (0.5 + 0.2 * d + 0.1 * d**2) for d in (2, math.hypot(2, 2)))
    assert 4 * aside > 1
    assert lit_floor(bench, lamps, 2) == pytest.approx(aside / below, abs=1 / 255)


def test_two_suns_add_up(bench):
    sun = """<light name="{}" type="directional"><diffuse>1 1 1 1</diffuse>
      <intensity>0.4</intensity><direction>{}</direction></light>"""
    suns = sun.format("a", "0 0 -1") + sun.format("b", "0.8 0 -0.6")
    assert lit_floor(bench, suns, 30) == pytest.approx(0.4 + 0.4 * 0.6, abs=1 / 255)


def test_a_worlds_background_is_the_sky(bench):
    scene = "<scene><background>1 0 0.2 1</background></scene>"
    world = f'<world name="w">{scene}<model name="m"><link name="l"/></model></world>'
    (bench.folder / "w.sdf").write_text(f'<sdf version="1.9">{world}</sdf>')
    image = shoot(bench, {"w": {"sdf": "w.sdf"}}, top={"lighting": NIGHT}, width=3, height=3)
    assert (image["image_raw"] == (255, 0, 51)).all()
