import json
import os
import re
import warnings

import jsonschema
import pytest
from scenarios import ACCEPTANCE, PLACE, ROOT, busy_world, command, every_sensor, read_bag

from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.scenario.reference import reference_page
from bm_sensors.simulation import Simulation

PLUG_IN = """
from bm_sensors.pipeline.sensor import Channel, Sensor
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.sensors.encoders import Encoder

class Altimeter(Sensor):
    settings_type = SensorSettings
    channels = (Channel("height", "m"),)
    truth_dependencies, envelope = ("pose",), ("flat ground",)

    def sense(self, truth, mount, captures):
        return {"height": truth.pose(mount, captures.start).position[:, 2:]}

class AltimeterEncoder(Encoder):
    message_type = "std_msgs/msg/Float64"

    def encode(self, header, measurement):
        return self.codec.types[self.message_type](measurement.values["height"][0])
"""


def test_the_json_schema_accepts_real_scenarios_and_refuses_a_typo(bench):
    validator = jsonschema.Draft202012Validator(json.loads(command("schema").stdout))
    files = [
        *(ROOT / "config" / f"{name}.yaml" for name in ("demo", "patrol", "docking", "satellite")),
        bench.write(busy_world(), every_sensor(), georeference=PLACE),
    ]
    files += [
        path
        for name in ("pipeline", "turtlebot3", "perception")
        for path in ACCEPTANCE.glob(f"{name}.yaml")
    ]
    for path in files:
        validator.validate(read_yaml(path).data)
    sensor = {"type": "imu", "parent": "e", "rate": 1}
    assert validator.is_valid({"version": 1, "sensors": {"s": sensor}})
    assert not validator.is_valid({"version": 1, "sensors": {"s": sensor | {"fov_deg": 1}}})


def test_the_reference_page_is_current():
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == reference_page()


def test_another_package_adds_a_sensor_type_that_passes_through_the_stages(bench):
    (bench.folder / "altimeter.py").write_text(PLUG_IN)
    info = bench.folder / "altimeter-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: altimeter\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[bm_sensors.sensors]\naltimeter = altimeter:Altimeter\n"
        "[bm_sensors.encoders]\naltimeter = altimeter:AltimeterEncoder\n"
    )
    sensor = {
        "type": "altimeter",
        "parent": "e",
        "rate": 2,
        "calibration": {"bias": {"height": 0.5}},
    }
    path = bench.write({"e": {"pose": {"xyz": [0, 0, 7]}}}, {"s": sensor}, duration=1)
    search = os.pathsep.join(filter(None, (str(bench.folder), os.environ.get("PYTHONPATH"))))
    command("record", path, "-o", bench.folder / "out", env=os.environ | {"PYTHONPATH": search})
    heights = [
        memoryview(data[4:]).cast("d")[0]
        for _, data in read_bag(bench.folder / "out" / "measurements")["/s"]
    ]
    assert heights == pytest.approx([7.5, 7.5])


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("signatures", "line_of_sight", "light", "radio")),
    ],
)
def test_the_manuals_scenarios_run_without_warnings(tmp_path, page):
    (tmp_path / "s.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)[1]
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert list(Simulation(tmp_path / "s.yaml", duration=0.5).run())
