"""Files that Gazebo loads in spite of their faults load whole, and damaged ones are refused."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bm_sensors.core.errors import InputError
from bm_sensors.formats.fuel.missing import missing_fuel_models
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.formats.sdf.reader import read_sdf
from bm_sensors.formats.urdf.reader import read_urdf
from bm_sensors.formats.xml.element import Element
from bm_sensors.formats.xml.parsing import parse_xml

PATH = Path("f.xml")
TAIL = "<last>1 &lt; 2 &amp; 3</last></root>"
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
FUEL = "https://fuel.example/1.0/Owner/models"
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@pytest.fixture(autouse=True)
def _no_gazebo(monkeypatch, tmp_path):
    for name in ("GZ_SIM_RESOURCE_PATH", "GAZEBO_MODEL_PATH", "GZ_FUEL_CACHE_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("start", "name", "text", "warns"),
    [
        ('<root><a n="<STL_BINARY>">x</a>', "<STL_BINARY>", "x", True),
        ('<root><a n="a?b=1&c=2">R & D &nbsp;</a>', "a?b=1&c=2", "R & D &nbsp;", True),
        ('<root><!-- a -- b --><!--- c ---><a n="1">x</a>', "1", "x", False),
        ('<root><!- mistyped -><a m="0"n="1">x]]></a>', "1", "x]]>", None),
        ('\n licence\n<?xml version="1.0"?><!-- c --> --><root><a n="1">x</a>', "1", "x", False),
        ('<?xml version="1.0" encoding="latin1"?><root><a n="é">x</a>', "é", "x", False),
        ('<root><gz:b/><a n="&"><![CDATA[<!-- & -->]]></a>', "&", "<!-- & -->", True),
    ],
)
def test_sloppy_xml_loses_nothing(start, name, text, warns):
    warnings = []
    root = parse_xml((start + TAIL).encode(), PATH, warnings)
    assert (root.find("a").get("n"), root.find("a").text) == (name, text)
    assert root.find("last").text == "1 < 2 & 3"
    assert root.find("last").sourceline == start.count("\n") + 1
    assert warns is None or len(warnings) == warns


@quick
@given(st.text("<>&;-'!/ a#", max_size=12).filter(lambda text: "&#" not in text))
def test_an_attribute_keeps_whatever_is_typed_into_it(value):
    root = parse_xml(f'<root><a n="{value}"/>{TAIL}'.encode(), PATH)
    assert (root[0].get("n"), root[1].text) == (value, "1 < 2 & 3")


def test_a_cut_or_mismatched_document_is_refused():
    whole = f'<?xml version="1.0"?><root><!-- -- --><a n="<&">R & D</a>{TAIL}'
    damaged = [whole[:end] for end in range(len(whole))]
    for text in [*damaged, whole.replace("</a>", "</b>"), whole.replace("</a>", "")]:
        with pytest.raises(InputError, match=r"f\.xml"):
            parse_xml(text.encode(), PATH)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("3 0.1-0.2", [3, 0.1, -0.2]),
        ("1e-3+2.5.5", [0.001, 2.5, 0.5]),
        ("1, 2, 3", [1, 2, 3]),
        ("1.5f 2 3;", [1.5, 2, 3]),
        ("1 2 3 4", [1, 2, 3]),
    ],
)
def test_numbers_are_read_as_a_stream_reads_them(text, numbers):
    element = Element("size", {}, text, (), PATH, 1)
    assert element.numbers(None, 3) == numbers
    assert text in element.usage.remark


@pytest.mark.parametrize("text", ["0,5 1 2", "1 2", "1 x 2", "1 2 nan", "1 2 1e999"])
def test_numbers_that_could_mislead_are_refused(text):
    with pytest.raises(InputError, match="must be 3 finite numbers"):
        Element("size", {}, text, (), PATH, 1).numbers(None, 3)


def world(*inside):
    return f'<sdf version="1.9"><world name="w">{"".join(inside)}</world></sdf>'


def mesh_model(uri):
    visual = f'<visual name="v"><geometry><mesh><uri>{uri}</uri></mesh></geometry></visual>'
    return f'<sdf version="1.9"><model name="m"><link name="l">{visual}</link></model></sdf>'


def include(uri):
    return f"<include><uri>{uri}</uri></include>"


def test_a_model_with_a_sloppy_config_and_names_in_another_case(tmp_path):
    folder = tmp_path / "elsewhere" / "Shelf"
    write(folder / "model.config", "<model><sdf>Model.SDF</sdf><about>R & D</about></model>")
    write(folder / "model.sdf", mesh_model("model://SHELF/meshes/shelf.obj"))
    mesh = write(folder / "Meshes" / "Shelf.OBJ", TRIANGLE)
    path = write(tmp_path / "worlds" / "w.sdf", world(include("model://shelf")))
    assert mesh in read_sdf(path, Locator([folder.parent])).files


def test_the_exact_case_wins_and_two_other_cases_are_ambiguous(tmp_path):
    for name in ("a.obj", "A.obj"):
        write(tmp_path / name, TRIANGLE)
    assert Locator().resolve("A.obj", tmp_path).name == "A.obj"
    with pytest.raises(InputError, match="cannot find"):
        Locator().resolve("a.OBJ", tmp_path)


def test_absent_fuel_models_are_listed_through_those_that_are_present(tmp_path):
    cached = tmp_path / ".gz/fuel/fuel.example/owner/models/red table/2"
    write(cached / "model.sdf", mesh_model(f"{FUEL}/Leg/3/files/meshes/leg.obj"))
    needs = f"<depend><model><uri>{FUEL}/Cloth</uri></model></depend>"
    write(cached / "model.config", f"<model>{needs}</model>")
    uris = (f"{FUEL}/Red%20Table", f"{FUEL}/Chair", f"{FUEL}/Chair/tip", "model://local")
    path = write(tmp_path / "w.sdf", world(*map(include, uris)))
    addresses = [model.address for model in missing_fuel_models(path, Locator())]
    assert addresses == [f"{FUEL}/Chair", f"{FUEL}/Leg/3", f"{FUEL}/Cloth"]


def test_a_cached_model_finds_its_own_meshes_by_its_name(tmp_path):
    cached = tmp_path / ".gz/fuel/fuel.example/owner/models/red table/2"
    write(cached / "model.sdf", mesh_model("model://Red Table/top.obj"))
    mesh = write(cached / "top.obj", TRIANGLE)
    path = write(tmp_path / "w.sdf", world(include(f"{FUEL}/Red Table")))
    assert mesh in read_sdf(path, Locator()).files


def test_a_model_that_includes_its_namesake_on_fuel_does_not_include_itself(tmp_path):
    path = write(tmp_path / "models/boat/model.sdf", f"<sdf>{include(f'{FUEL}/boat')}</sdf>")
    assert [model.name for model in missing_fuel_models(path, Locator())] == ["boat"]


@pytest.mark.parametrize(
    ("name", "text", "format_name"),
    [
        ("a.usda", "#usda 1.0", "USD"),
        ("a.usdz", "PK", "USD"),
        ("a.txt", "LASF", "point cloud"),
        ("a.xml", '<?xml version="1.0"?>\n<!-- road -->\n<OpenDRIVE a="a"/>', "OpenDRIVE"),
        ("a.world", "#VRML_SIM R2023b utf8", "Webots"),
    ],
)
@pytest.mark.parametrize("read", [read_sdf, read_urdf])
def test_an_unsupported_format_is_named(tmp_path, read, name, text, format_name):
    with pytest.raises(InputError, match=f"{format_name}.* is not supported.*URDF, xacro, SDF"):
        read(write(tmp_path / name, text), Locator())


def test_the_content_counts_for_more_than_the_suffix(tmp_path):
    path = write(tmp_path / "a.proto", '<robot name="r"><link name="a"/></robot>')
    refuse_unsupported(path)
    assert read_urdf(path, Locator()).links[0].name == "a"
