"""The JSON Schema and the reference page, which are generated from the settings classes."""

import json

import jsonschema
import pytest
from scenarios import PLACE, ROOT, busy_world, every_sensor
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.scenario.reference import reference_page


@pytest.mark.slow
def test_the_json_schema_accepts_real_scenarios_and_refuses_a_typo(bench):
    validator = jsonschema.Draft202012Validator(
        json.loads(CliRunner().invoke(app, "schema").stdout)
    )
    files = [
        *(ROOT / "config" / f"{name}.yaml" for name in ("demo", "patrol", "docking", "satellite")),
        bench.write(busy_world(), every_sensor(), georeference=PLACE),
    ]
    for path in files:
        validator.validate(read_yaml(path).data)
    sensor = {"type": "imu", "parent": "e", "rate": 1}
    assert validator.is_valid({"version": 1, "sensors": {"s": sensor}})
    assert not validator.is_valid({"version": 1, "sensors": {"s": sensor | {"fov_deg": 1}}})


def test_the_reference_page_is_current():
    assert (ROOT / "docs" / "reference" / "keys.md").read_text(encoding="utf-8") == reference_page()
