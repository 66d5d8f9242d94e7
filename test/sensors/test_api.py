"""Other packages add sensor types: the example package, really installed, and broken ones."""

import json
import math
import os
import re
import shutil
import subprocess
import sys

import jsonschema
import numpy as np
import pytest
from bag_messages import decoded
from doc_pages import blocks
from plug_ins import write_plug_in
from scenarios import ROOT, by_sensor, command

from bm_sensors.core.errors import RunError
from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.recording.reader import Recording
from bm_sensors.sensors import api
from bm_sensors.simulation import Simulation
from bm_sensors.tools.report.summary import summarise

EXAMPLE = ROOT / "examples" / "doppler_log"
MANUAL = ROOT / "docs" / "adding_a_sensor.md"
ASCENT = EXAMPLE / "ascent.yaml"
VELOCITY = (1, 0, 0.5)  # it faces north, where it goes
LOCK_LOST = (10 * math.cos(math.radians(30)) - 5) / 0.5  # it starts 5 m above the bed
IDEAL = {"sensors.dvl.bypass": ["noise", "latency", "dropout"]}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that pip installed the example into. It builds a copy, to leave no files here."""
    folder = tmp_path_factory.mktemp("plug_in")
    source = shutil.copytree(EXAMPLE, folder / "source")
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "--no-cache-dir", "--no-compile", *offline]
    subprocess.run([*pip, "--target", folder / "site", source], check=True, capture_output=True)
    return folder / "site"


@pytest.fixture
def with_example(installed, monkeypatch):
    """Makes this process and the commands that it starts find the example."""
    monkeypatch.syspath_prepend(installed)
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=os.pathsep)


def samples(simulation):
    return by_sensor(simulation.run())["dvl"]


@pytest.mark.slow
@pytest.mark.usefixtures("with_example")
class TestTheExample:
    def test_it_reads_its_velocity_until_the_bed_is_out_of_range(self):
        found = samples(Simulation(ASCENT, overrides=IDEAL))
        locked = found.stamp / 1e9 < LOCK_LOST
        assert locked.sum() == 37 and len(found) == 50
        assert found.velocity[locked] == pytest.approx(np.tile(VELOCITY, (37, 1)))
        assert np.isnan(found.velocity[~locked]).all()

    def test_a_lever_arm_adds_the_velocity_of_the_turn(self):
        turning = {
            "entities.auv.motion": {
                "type": "constant",
                "velocity": [0, 0, 0],
                "angular_velocity": [0, 0, 0.4],
            },
            "sensors.dvl.pose": {"xyz": [0.5, 0, 0]},  # inside the hull, which is its housing
        }
        found = samples(Simulation(ASCENT, duration=1, overrides=IDEAL | turning))
        assert found.velocity == pytest.approx(np.tile((0, 0.2, 0), (5, 1)), abs=1e-6)

    def test_it_has_noise_latency_and_dropout_without_code_for_them(self):
        found = samples(Simulation(ASCENT, duration=2, overrides={"sensors.dvl.rate": 1000}))
        count = len(found)
        assert abs(2000 - count - 40) < 5 * math.sqrt(40)
        assert (found.delivery - found.stamp == 50_000_000).all()
        spread = (found.velocity - VELOCITY).std(axis=0)
        assert spread == pytest.approx([0.005] * 3, rel=5 / math.sqrt(2 * count))

    def test_it_takes_faults_without_code_for_them(self):
        simulation = Simulation(ASCENT, duration=1, overrides=IDEAL)
        simulation.inject(sensor="dvl", mode="biased", channel="velocity", amount=[0, 2, 0])
        assert samples(simulation).velocity[-1] == pytest.approx((1, 2, 0.5))

    def test_check_prints_its_datasheet_and_refuses_its_bad_keys(self):
        text = command("check", ASCENT).stdout
        assert "TwistWithCovarianceStamped" in text and "thin beams" in text
        done = command("check", ASCENT, "--set", "sensors.dvl.beam_angle_deg=95", status=2)
        assert "sensors.dvl.beam_angle_deg: should be less than 90" in done.stderr

    def test_the_schema_has_its_keys(self):
        validator = jsonschema.Draft202012Validator(json.loads(command("schema").stdout))
        scenario = read_yaml(ASCENT).data
        validator.validate(scenario)
        scenario["sensors"]["dvl"]["beam_angle"] = 30
        assert not validator.is_valid(scenario)

    def test_its_messages_are_recorded_and_reported(self, tmp_path):
        out = tmp_path / "out"
        command("record", ASCENT, "--duration", 2, "--ideal", "-o", out)
        messages = decoded(out / "measurements")["/dvl"]
        assert len(messages) >= 8
        for message in messages:
            linear = message.twist.twist.linear
            assert message.header.frame_id == "dvl_link"
            assert (linear.x, linear.y, linear.z) == pytest.approx(VELOCITY, abs=5 * 0.005)
            assert message.twist.covariance[0] == pytest.approx(0.005**2)
        command("report", out)
        page = (out / "report.html").read_text(encoding="utf-8")
        assert "thin beams" in page
        [sensor] = summarise(Recording(out)).sensors
        plotted = {signal.quantity.name: signal.values for signal in sensor.signals}
        assert plotted["twist.twist.linear"].mean(axis=0) == pytest.approx(VELOCITY, abs=0.01)


ALTIMETER = """
from bm_sensors.sensors.api import *

class Altimeter(Sensor):
    channels = (Channel("height", "m"),)

    def sense(self, truth, mount, captures):
        return {"height": truth.pose(mount, captures.start).position[:, 2:]}

class Messages(MessageBuilder):
    message_type = "std_msgs/msg/Float64"

    def build(self, header, measurement):
        return self.codec.blank(self.message_type, data=measurement.values["height"][0])

TYPE = SensorType(SensorSettings, Altimeter, Messages)
"""


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Installs the source of a sensor type `altimeter`, as its metadata and its module."""

    def install(source):
        write_plug_in(tmp_path, "altimeter", source)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        return {"s": {"type": "altimeter", "parent": "e", "rate": 10}}

    return install


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("from bm", "import no_such_library\nfrom bm", "No module named 'no_such_library'"),
        ("class Messages(", "class Messages((", "SyntaxError"),
        ("TYPE =", "OTHER =", "has no attribute 'TYPE'"),
        ("TYPE =", "TYPE = Altimeter #", "must be a SensorType"),
        ("def sense", "def measure", "Altimeter does not define sense"),
        ("Altimeter, Messages)", "Messages, Altimeter)", "model must be a subclass of Sensor"),
        ("    channels =", "    chanels =", "sets no channels"),
        ('"m"),)', '"m"))', "must give its channels as a tuple"),
        ("TYPE =", "Datasheet(envelope=('thin'))\nTYPE =", "envelope must be a tuple"),
        ("TYPE =", "Datasheet(own_stages=('nose',))\nTYPE =", "did you mean 'noise'?"),
    ],
)
def test_a_broken_plug_in_is_named_and_spares_the_other_types(bench, plug_in, old, new, cause):
    error = bench.error({"e": {}}, plug_in(ALTIMETER.replace(old, new)))
    assert "sensors.s.type" in error and "'altimeter'" in error and cause in error
    assert len(bench.one({"type": "humidity", "rate": 2})) == 2


def test_a_constructor_that_skips_its_base_is_named(bench, plug_in):
    source = ALTIMETER.replace("    def sense", "    def __init__(self, *_): pass\n    def sense")
    error = bench.error({"e": {}}, plug_in(source))
    assert "sensors.s.type: Altimeter.__init__ must call super().__init__" in error


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("[:, 2:]", "[:, 2]", "gave shape (1,)"), ('{"height"', '{"z"', "gave no array")],
)
def test_signals_of_the_wrong_shape_are_named(bench, plug_in, old, new, cause):
    with pytest.raises(RunError) as caught:
        bench.run({"e": {}}, plug_in(ALTIMETER.replace(old, new)))
    assert "'altimeter', must give the channel 'height'" in str(caught.value)
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("new", "cause"),
    [("message_type = 'std_msgs/Float46'", "'std_msgs/msg/Float64'?"), ("pass", "no message_type")],
)
def test_a_wrong_message_type_is_named(bench, plug_in, new, cause):
    sensors = plug_in(ALTIMETER.replace('message_type = "std_msgs/msg/Float64"', new))
    error = command("check", bench.write({"e": {}}, sensors), status=2).stderr
    assert "'altimeter'" in error and cause in error


def test_what_a_sensor_makes_once_serves_every_run(bench, plug_in):
    counting = """
    made = []

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.made.append(context.once("table", object))

    def detect(self, signals, captures):
        return {"height": signals["height"] * 0 + len(self.made) / len(set(self.made))}

    def sense"""
    sensors = plug_in(ALTIMETER.replace("\n    def sense", counting))
    simulation = bench.simulation({"e": {}}, sensors)
    simulation.reset(seed=1)
    assert simulation.step()[0].values["height"] >= 2  # constructions for each table


def test_the_manual_lists_every_name_of_the_interface():
    page = MANUAL.read_text(encoding="utf-8")
    assert [name for name in api.__all__ if not re.search(rf"`{name}\b", page)] == []


def manual_blocks(language):
    return [block.text for block in blocks(MANUAL) if block.language == language]


@pytest.mark.slow
def test_the_manuals_altimeter_reads_its_height(plug_in, tmp_path):
    plug_in(manual_blocks("python")[0] + "TYPE = ALTIMETER\n")
    (tmp_path / "drone.yaml").write_text(manual_blocks("yaml")[0])
    command("record", tmp_path / "drone.yaml", "-o", tmp_path / "out")
    heights = [message.range for message in decoded(tmp_path / "out" / "measurements")["/height"]]
    assert heights == pytest.approx(3 + np.arange(40) / 20, abs=5 * 0.02)


@pytest.fixture
def uwb(plug_in):
    """A sensor `s` of the manual's UWB type, which borrows the altimeter's name and messages."""
    source = "".join(manual_blocks("python"))
    return plug_in(source + "TYPE = SensorType(UwbSettings, Uwb, AltimeterMessages)\n")


def test_the_manuals_uwb_tag_ranges_still_and_moving_beacons(bench, uwb):
    entities = {
        "e": {"motion": {"type": "constant", "velocity": [1, 0, 0]}},
        "mast": {"pose": {"xyz": [0, 0, 2]}},
        "boat": {"pose": {"xyz": [0, 3, 0]}, "motion": {"type": "constant", "velocity": [0, 2, 0]}},
    }
    uwb["s"]["beacons"] = ["mast", "boat"]
    found = bench.run(entities, uwb)["s"]
    t = found.stamp / 1e9
    assert len(t) == 10
    assert found.range == pytest.approx(np.column_stack((np.hypot(t, 2), np.hypot(t, 3 + 2 * t))))


def test_an_unknown_anchor_is_refused_at_its_key(bench, uwb):
    uwb["s"]["beacons"] = ["mats"]
    error = bench.error({"e": {}, "mast": {}}, uwb)
    assert "sensors.s.beacons: unknown entity 'mats'; did you mean 'mast'?" in error


@pytest.mark.parametrize(
    "ranges", [[1.5, 2], np.array([1.5, 2]), np.array([[1.5, 0], [2, 0]])[:, 0]]
)
def test_an_array_field_takes_any_numbers(ranges):
    codec, kind = api.Codec("jazzy"), "sensor_msgs/msg/LaserScan"
    data = codec.serialize(codec.blank(kind, ranges=ranges))
    assert codec.deserialize(data, kind).ranges.tolist() == [1.5, 2]


def test_the_length_of_a_direction_does_not_change_a_distance(bench, plug_in):
    source = manual_blocks("python")[0].replace("np.array([[0.0, 0.0, -1.0]])", "[[3, 0, -4]]")
    entities = {"e": {"pose": {"xyz": [0, 0, 2.5]}}, "ground": {"shape": {"box": [20, 20, 1]}}}
    found = bench.run(entities, plug_in(source + "TYPE = ALTIMETER\n"))["s"]
    assert found.height == pytest.approx(2 * 5 / 4)


def test_an_unknown_quantity_of_the_environment_is_named(bench, plug_in):
    source = ALTIMETER.replace("truth.pose(mount,", "truth.environment('wind_est',")
    with pytest.raises(ValueError, match="did you mean 'wind_east'"):
        bench.run({"e": {}}, plug_in(source))
