import os

import pytest

from bm_sensors.core.errors import InputError
from bm_sensors.formats.locate import Locator


@pytest.fixture(autouse=True)
def _no_ros(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("AMENT_", "ROS_PACKAGE", "GZ_", "IGN_", "GAZEBO_", "SDF_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


def touch(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def manifest(folder, name):
    touch(
        folder / "package.xml", f"<package><!-- <name>old</name> --><name>{name}</name></package>"
    )


@pytest.mark.parametrize(
    "uri",
    [
        "package://my robot/meshes/Fixed base.STL",
        "package://my%20robot/meshes/Fixed%20base.STL",
        "package://my robot/meshes\\Fixed base.STL",
        "model://my robot/meshes/Fixed base.STL",
        "model:///my robot/meshes/Fixed base.STL",
        "$(find my robot)/meshes/Fixed base.STL",
        "file://$(find my robot)/meshes/Fixed base.STL",
        "file://my robot/meshes/Fixed base.STL",
        "file://{root}/src/my%20robot/meshes/Fixed base.STL",
        "{root}/src/my robot/meshes/Fixed base.STL",
        " ../src/my robot/meshes/Fixed base.STL\n",
    ],
)
def test_every_form_of_uri_with_spaces(tmp_path, uri):
    mesh = touch(tmp_path / "src/my robot/meshes/Fixed base.STL")
    (tmp_path / "other").mkdir()
    assert Locator([tmp_path]).resolve(uri.format(root=tmp_path), tmp_path / "other") == mesh


def test_accents_and_literal_percent_signs(tmp_path):
    decomposed, percent = touch(tmp_path / "cafe\u0301.stl"), touch(tmp_path / "a%20b.stl")
    assert Locator([]).resolve("caf%C3%A9.stl", tmp_path) == decomposed
    assert Locator([]).resolve("a%20b.stl", tmp_path) == percent


def test_a_failure_names_the_uri_and_the_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("GZ_SIM_RESOURCE_PATH", str(tmp_path / "gz"))
    with pytest.raises(InputError) as caught:
        Locator([tmp_path / "src"]).resolve("package://my robot/a.STL", tmp_path / "urdf")
    (problem,) = caught.value.problems
    assert problem.file is None
    for part in ("package://my robot/a.STL", tmp_path / "gz", tmp_path / "src", tmp_path / "urdf"):
        assert str(part) in problem.cause


@pytest.mark.parametrize(
    ("variable", "inside"),
    [
        ("AMENT_PREFIX_PATH", "share/bot"),
        ("ROS_PACKAGE_PATH", "deep/bot"),
        ("GZ_SIM_RESOURCE_PATH", "bot"),
        ("IGN_GAZEBO_RESOURCE_PATH", "bot"),
        ("GAZEBO_MODEL_PATH", "bot"),
    ],
)
def test_environment_then_search_paths_then_own_package(tmp_path, monkeypatch, variable, inside):
    monkeypatch.setenv(variable, f"{tmp_path / 'absent'}::{tmp_path / 'env'}")
    manifest(tmp_path / "own", "bot")
    for path in [touch(tmp_path / folder / "a") for folder in (f"env/{inside}", "src/bot", "own")]:
        assert Locator([tmp_path / "src"]).resolve("package://bot/a", tmp_path / "own/urdf") == path
        path.unlink()


def test_a_manifest_beats_a_folder_name_and_build_folders_are_skipped(tmp_path):
    touch(tmp_path / "bot/a")
    touch(tmp_path / "build/COLCON_IGNORE")
    for folder in ("build/bot", "src/bot-main", "src/zzz"):
        manifest(tmp_path / folder, "bot")
    (tmp_path / "src/loop").symlink_to(tmp_path)
    assert Locator([tmp_path]).resolve("$(find bot)", tmp_path) == tmp_path / "src/bot-main"


@pytest.mark.parametrize("uri", ["model://shelf/a.dae", "file://models/shelf/a.dae"])
def test_models_beside_the_worlds_folder_need_no_search_path(tmp_path, uri):
    mesh = touch(tmp_path / "models/shelf/a.dae")
    assert Locator([]).resolve(uri, tmp_path / "worlds/small") == mesh


def test_a_plain_folder_does_not_hide_a_model(tmp_path):
    model = touch(tmp_path / "models/depot/model.sdf").parent
    world = touch(tmp_path / "worlds/depot/depot.world")
    assert Locator([tmp_path / "worlds"]).resolve("model://depot", world.parent) == model


def test_fuel_addresses_use_local_copies_only(tmp_path):
    uri = "https://fuel.example/1.0/Owner/models/Red Table"
    with pytest.raises(InputError, match="nothing is downloaded"):
        Locator([]).resolve(uri, tmp_path)
    mesh = touch(tmp_path / "src/Red Table/meshes/a.dae")
    assert Locator([tmp_path]).resolve(f"{uri}/2/files/meshes/a.dae", tmp_path) == mesh
    cache = tmp_path / "home/.gz/fuel/fuel.example/owner/models/red table"
    for version in ("9", "10"):
        touch(cache / version / "model.sdf")
    assert Locator([]).resolve(uri, tmp_path) == cache / "10"


def test_a_file_that_a_found_package_lacks_is_blamed_on_that_package(tmp_path):
    manifest(tmp_path / "arm", "arm")
    with pytest.raises(InputError) as caught:
        Locator([]).resolve("package://arm/hand.stl", tmp_path / "arm")
    assert f"it is not in {tmp_path / 'arm'};" in str(caught.value)


def test_the_search_upwards_ends_at_the_package(tmp_path):
    mesh, urdf = touch(tmp_path / "parts/hand.stl"), touch(tmp_path / "arm/urdf/arm.urdf")
    assert Locator([]).resolve("file://parts/hand.stl", urdf.parent) == mesh
    manifest(tmp_path / "arm", "arm")
    with pytest.raises(InputError, match="cannot find"):
        Locator([]).resolve("file://parts/hand.stl", urdf.parent)
