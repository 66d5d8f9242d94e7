import json
import re
import warnings

import jsonschema
import pytest
from scenarios import ACCEPTANCE, PLACE, ROOT, busy_world, command, every_sensor

from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.scenario.reference import reference_page
from bm_sensors.simulation import Simulation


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
