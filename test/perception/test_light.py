import numpy as np
import pytest
from bag_messages import decoded
from casting import counting_casts
from scenarios import box, by_sensor

from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

FLAT = [[0, 1], [180, 1]]
DIODE = {"type": "light_detector", "rate": 10, "handler": "ir", "pose": {"rpy_deg": [180, 0, 0]}}


def lamp(z=2, roll=0, x=0, **keys):
    """Above the detector, shining down."""
    led = {"handler": "ir", "intensity": 4, **keys}
    return {"pose": {"xyz": [x, 0, z], "rpy_deg": [roll, 0, 0]}, "light_emitters": {"led": led}}


def reading(bench, others, sensor=None, carrier=None, **handler):
    handlers = {"ir": handler, "red": {}}
    found = bench.one(
        DIODE | (sensor or {}), carrier, others, duration=0.1, light_handlers=handlers
    )
    return found.intensity[0].tolist()


def test_the_value_is_the_sum_of_intensity_over_distance_squared_times_both_curves(bench):
    assert reading(bench, {"a": lamp()}) == [1]
    assert reading(bench, {"a": lamp(roll=30, curve_deg=[[0, 1], [60, 0]])}) == pytest.approx([0.5])
    aside = lamp(x=2, curve_deg=[[0, 1], [45, 0.8], [90, 0]])
    assert reading(bench, {"a": aside}) == pytest.approx([4 / 8 * 0.8 * 0.5])
    assert reading(bench, {"a": aside, "b": lamp(z=4)}) == pytest.approx([0.2 + 0.25])


def test_both_face_along_minus_z(bench):
    assert reading(bench, {"a": lamp(roll=180)}) == [0]
    assert reading(bench, {"a": lamp()}, {"pose": {}}) == [0]


def test_zero_distance_counts_as_a_millimetre_on_axis(bench):
    assert reading(bench, {"a": lamp(z=0, roll=123)}) == pytest.approx([4e6])


def test_handlers_are_independent(bench):
    lamps = {"a": lamp(), "b": lamp(z=1, handler="red")}
    assert (reading(bench, lamps), reading(bench, lamps, {"handler": "red"})) == ([1], [4])


def test_codings_tell_emitters_apart_and_switch_while_running(bench):
    lamps = {
        "a": lamp(codings={"x": True, "y": [[0.2, True]]}),
        "b": lamp(z=1, codings={"y": False}),
    }
    sensors = {"s": DIODE | {"parent": "e", "codings": ["y", "x"]}}
    simulation = bench.simulation({"e": {}, **lamps}, sensors, step=0.2, light_handlers={"ir": {}})
    assert by_sensor(simulation.step())["s"].intensity.tolist() == [[0, 1], [0, 1], [1, 1]]
    simulation.switch("b/led", "y", True)
    simulation.switch("a/led", "x", False)
    assert by_sensor(simulation.step())["s"].intensity.tolist() == [[5, 0]] * 2


def test_a_passing_obstacle_blocks_it_but_housings_do_not(bench):
    bird = box((0.25, 1, 0.1), (-0.4, 0, 1), motion={"type": "constant", "velocity": [1, 0, 0]})
    others = {"a": lamp() | {"shape": {"sphere": 0.1}}, "bird": bird}
    found = bench.one(DIODE, box((0.2, 0.2, 0.2)), others, duration=0.7, light_handlers={"ir": {}})
    assert found.intensity[:, 0].tolist() == [1, 1, 1, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("emitter", "intensity", "casts"),
    [(lamp(), 1, 1), (lamp(z=7), 0, 0), (lamp(z=1, roll=88), 0, 0)],
    ids=["bright", "distant", "turned"],
)
def test_no_ray_is_cast_for_what_is_too_faint_after_the_division_or_after_the_curves(
    bench, emitter, intensity, casts
):
    entities = {"e": {}, "lamp": emitter, "room": box((20, 20, 20))}
    handlers = {"ir": {"ignore_threshold": 0.1}}
    sensors = {"s": DIODE | {"parent": "e"}}
    found, counted = counting_casts(
        bench.write(entities, sensors, duration=0.1, light_handlers=handlers)
    )
    assert (found["s"].intensity.tolist(), counted) == ([[intensity]], casts)


def test_rays_show_above_the_threshold_and_fainter_ones_are_more_transparent(bench):
    lamps = {"bright": lamp(z=0.2), "dim": lamp(z=2), "faint": lamp(z=20)}
    handlers = {"ir": {"ray_threshold": 0.1}}
    path = bench.write(
        {"e": {}, **lamps}, {"s": DIODE | {"parent": "e"}}, duration=0.1, light_handlers=handlers
    )
    record(compile_scenario(path), bench.folder / "out", ideal=True)
    clear, *rays = decoded(bench.folder / "out" / "truth")["/truth/s/markers"][0].markers
    assert clear.action == clear.DELETEALL
    assert [[point.z for point in ray.points] for ray in rays] == [[0, 0.2], [0, 2]]
    assert [ray.color.a for ray in rays] == pytest.approx([1, 0.4])
    assert not [
        topic for topic in decoded(bench.folder / "out" / "measurements") if "markers" in topic
    ]


def proximity(bench, gap, others=None, reflectivity=0.6, **handler):
    """An emitter and a detector 2 mm apart, which face a floor and not each other."""
    wide = [[0, 1], [89, 1], [89.9, 0]]
    floor = box((90, 90, 1), (0, 0, -gap - 0.5), material={"reflectivity": reflectivity})
    entities = {"a": lamp(z=0, x=0.002, curve_deg=wide), "floor": floor, **(others or {})}
    return reading(bench, entities, {"pose": {}, "curve_deg": wide}, **handler)[0]


@pytest.mark.parametrize(("gap", "reflectivity"), [(0.1, 0.6), (0.4, 0.6), (0.4, 0.1)])
def test_reflection_from_a_plane_matches_its_integral_and_is_off_by_default(
    bench, gap, reflectivity
):
    found = proximity(bench, gap, reflectivity=reflectivity, reflections=True)
    assert found == pytest.approx(reflectivity * 4 / (2 * gap**2), rel=0.01)
    assert proximity(bench, gap) == 0


def test_reflected_light_is_blocked_on_its_way_back_and_does_not_pass_through_a_surface(bench):
    baffle = box((0.0002, 80, 9), (0.001, 0, 0), material={"reflectivity": 1})
    assert proximity(bench, 0.1, {"baffle": baffle}, reflections=True) < 0.01 * 120
    above = {"a": lamp(curve_deg=FLAT), "roof": box((50, 50, 0.01), (0, 0, 1))}
    assert reading(bench, above, reflections=True) == [0]


def test_a_moving_turned_surface_reflects_as_a_fixed_one_does(bench):
    def tilted(**keys):
        return {
            "shape": {"box": [1, 1, 0.01]},
            "pose": {"xyz": [0, 0, -0.2], "rpy_deg": [25, 10, 0]},
            **keys,
        }

    fixed, carried = (
        proximity(bench, 5, {"plate": plate}, reflections=True)
        for plate in (tilted(), tilted(motion={"type": "constant"}))
    )
    assert fixed > 10
    assert np.isclose(fixed, carried, rtol=1e-4)


@pytest.mark.parametrize(
    ("emitter", "sensor", "message"),
    [
        (
            {"handler": "uv"},
            {},
            "light_emitters.led.handler: under light_handlers, unknown handler 'uv'",
        ),
        ({}, {"handler": "uv"}, "sensors.s.handler: under light_handlers, unknown handler 'uv'"),
        ({"curve_deg": [[10, 1], [5, 0]]}, {}, "led.curve_deg: each angle must be above the last"),
        ({}, {"curve_deg": [[0, 1.2]]}, "s.curve_deg: the relative value 1.2 is outside 0 to 1"),
        ({"link": "arm"}, {}, "led.link: in 'a', unknown link 'arm'"),
    ],
)
def test_errors_name_their_key(bench, emitter, sensor, message):
    sensors = {"s": DIODE | {"parent": "a"} | sensor}
    assert message in bench.error({"a": lamp(**emitter)}, sensors, light_handlers={"ir": {}})


@pytest.mark.parametrize("x", [0, 0.03, 0.41])
def test_a_detector_just_above_a_lit_floor_reads_its_brightness(bench, x):
    """Under the irradiance E, a cone of 60° gathers ρE/π over π steradians."""
    floor = box((90, 90, 1), (0, 0, -0.502), material={"reflectivity": 0.6})
    things = {"a": lamp(x=x, curve_deg=[[0, 1], [80, 1], [81, 0]]), "floor": floor}
    facing_down = {"pose": {}, "curve_deg": [[0, 1], [59.9, 1], [60.1, 0]]}
    irradiance = 4 * 2.002 / np.hypot(x, 2.002) ** 3
    found = reading(bench, things, facing_down, reflections=True)
    assert found == pytest.approx([0.6 * irradiance], rel=0.01)
