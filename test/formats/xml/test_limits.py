"""Files past each limit are refused, ordinary spellings are read, and no file crashes a reader."""

import random
import re

import numpy as np
import pytest
from scenarios import ROOT, ROVER

from bm_sensors.core.errors import InputError
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.sdf.reader import read_sdf
from bm_sensors.formats.urdf.reader import read_urdf
from bm_sensors.formats.urdf.writer import urdf_text


def robot(inside):
    return f'<robot name="r"><link name="a"/>{inside}</robot>'


def each(count, template):
    return "".join(
        template.replace("THIS", str(n)).replace("NEXT", str(n + 1)) for n in range(count)
    )


HINGE = '<joint name="jTHIS" type="continuous"><parent link="a"/><child link="lTHIS"/>'
URDFS = {
    "at most 500,000 elements": lambda: robot("<b/>" * 500_000),
    "the limit is 32 MB": lambda: robot(" " * 2**25),
    "depth in document: 256": lambda: robot("<b>" * 50_000 + "</b>" * 50_000),
    "entities such as &e0;": lambda: (
        f"<!DOCTYPE robot [{each(30, '<!ENTITY eTHIS |&eNEXT;&eNEXT;|>')}]>".replace("|", "'")
        + robot('<b c="&e0;"/>')
    ),
    "not well-formed": lambda: robot("<!--" * 100_000),
    "'size' of <box> must be within ±1e.12": lambda: robot(
        '<link name="b"><visual><geometry><box size="1e300 1 1"/></geometry></visual></link>'
    ),
    "at most 2,000 links": lambda: robot(each(2000, '<link name="lTHIS"/>')),
    "more than 50 joints mimic": lambda: robot(
        each(60, f'<link name="lTHIS"/>{HINGE}<mimic joint="jNEXT"/></joint>')
    ),
}


@pytest.mark.parametrize("message", URDFS)
def test_limits_of_a_urdf(tmp_path, message):
    (tmp_path / "r.urdf").write_text(URDFS[message]())
    with pytest.raises(InputError, match=rf"r\.urdf.*{message}"):
        read_urdf(tmp_path / "r.urdf", Locator([]))


@pytest.mark.parametrize(
    ("files", "copies", "message"),
    [(40, 1, "nested more than 32 deep"), (12, 10, "more than 200,000 models")],
)
def test_limits_of_sdf_includes(tmp_path, files, copies, message):
    for n in range(files + 1):
        include = f"<include><name>iTHIS</name><uri>{n + 1}.sdf</uri></include>"
        inside = each(copies, include) if n < files else '<link name="l"/>'
        (tmp_path / f"{n}.sdf").write_text(f'<sdf><model name="m">{inside}</model></sdf>')
    with pytest.raises(InputError, match=message):
        read_sdf(tmp_path / "0.sdf", Locator([]))


def test_a_long_chain_of_relative_poses(tmp_path):
    links = each(600, '<link name="lTHIS"><pose relative_to="lNEXT"/></link>')
    path = tmp_path / "m.sdf"
    path.write_text(f'<sdf><model name="m">{links}<link name="l600"/></model></sdf>')
    with pytest.raises(InputError, match="more than 200 poses"):
        read_sdf(path, Locator([]))


SDF = """<?xml version="1.0" encoding="utf-8"?>
<sdf version="1.9"><model name="m">
  <link name="Gehäuse"><inertial><mass>0.5</mass></inertial></link>
  <link name="b"><pose>-0.31 0 0.5 0 0 0</pose></link>
  <joint name="j" type="revolute"><parent>Gehäuse</parent><child>b</child></joint>
</model></sdf>"""


@pytest.mark.parametrize(
    "save",
    [
        *(lambda text, e=e: text.encode(e) for e in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("\n\n" + text).encode(),
        lambda text: text.replace("0.5", "+5.E-1").replace("-0.31", "-.310").encode(),
        lambda text: text.replace("-0.31 ", "\t−0.31\xa0\n").encode(),
    ],
)
@pytest.mark.parametrize(
    ("read", "text"),
    [(read_urdf, ROVER.replace("mast", "Mäst")), (read_sdf, SDF)],
    ids=["urdf", "sdf"],
)
def test_a_robot_reads_the_same_however_it_is_saved(tmp_path, read, text, save):
    (tmp_path / "mes modèles").mkdir()
    plain, saved = tmp_path / "plain.xml", tmp_path / "mes modèles" / "é (1).xml"
    plain.write_text(text, encoding="utf-8")
    saved.write_bytes(save(text))
    ours, theirs = (read(path, Locator([])) for path in (plain, saved))
    assert [(k.name, k.mass) for k in ours.links] == [(k.name, k.mass) for k in theirs.links]
    np.testing.assert_array_equal(*([j.origin.position for j in r.joints] for r in (ours, theirs)))


ODD = [
    "",
    "0",
    "-1",
    "1e308",
    "1e-320",
    "nan",
    "true",
    "a b",
    "::",
    "world",
    "/",
    "é",
    "1 1 1",
    "~",
]


def damaged(text, chance):
    """With a few values, tags or elements replaced, removed or repeated."""
    for _ in range(chance.randint(1, 3)):
        kind = chance.choice(
            [r'(?<==")[^"]*', r"(?<=>)[^<>\s][^<>]*", r"<(\w+)[^<>]*(/>|>[^<>]*</\1>)"]
        )
        if found := list(re.finditer(kind, text)):
            spot, other = chance.choice(found), chance.choice(found)
            new = chance.choice([other[0], spot[0] * 2, chance.choice(ODD), chance.choice(ODD)])
            text = text[: spot.start()] + new + text[spot.end() :]
    return text


@pytest.mark.slow
@pytest.mark.parametrize("key", ["urdf", "sdf"])
def test_a_damaged_robot_compiles_or_is_refused(bench, key):
    shipped = read_urdf(ROOT / "config/nav2/rover.urdf.xacro", Locator([]))
    fittings = "".join(re.findall("<gazebo.*</gazebo>", shipped.urdf.file.read_text(), re.DOTALL))
    fittings = re.sub(r"<xacro:[^>]*>", "", re.sub(r"\$\{[^}]*\}", "0.3", fittings))
    whole = urdf_text(shipped, "r").replace("</robot>", fittings + "</robot>")
    chance, outcomes = random.Random(1), set()
    for _ in range(60):
        (bench.folder / "r.xml").write_text(damaged(whole if key == "urdf" else SDF, chance))
        try:
            bench.simulation({"r": {key: "r.xml", "import_sensors": True}})
            outcomes.add("compiled")
        except InputError as error:
            assert re.match(r".*(r\.xml|scenario\.yaml):\d+: ", str(error))
            outcomes.add("refused")
    assert outcomes == {"compiled", "refused"}


@pytest.mark.parametrize("entry", ["inner.urdf", "outer.sdf"])
def test_forbidden_xacro_runs_nothing_even_when_it_is_included(tmp_path, entry):
    """If it were expanded, the expression would give another error."""
    (tmp_path / "inner.urdf").write_text('<robot name="r"><link name="${1 / 0}"/></robot>')
    include = "<include><uri>inner.urdf</uri></include>"
    (tmp_path / "outer.sdf").write_text(
        f'<sdf version="1.9"><model name="m">{include}</model></sdf>'
    )
    read = {"inner.urdf": read_urdf, "outer.sdf": read_sdf}[entry]
    with pytest.raises(InputError, match="division by zero"):
        read(tmp_path / entry, Locator())
    with pytest.raises(InputError, match=r"inner\.urdf: it holds xacro") as refusal:
        read(tmp_path / entry, Locator(expand_xacro=False))
    assert [problem.kind for problem in refusal.value.problems] == ["xacro_forbidden"]
