"""pip and colcon are two descriptions of one package. These tests keep them in step."""

import ast
import re
import runpy
import sys
from importlib import import_module, metadata
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from rosbags.typesys import Stores, get_typestore
from scenarios import is_live_module

ROOT = Path(__file__).parents[1]
DOMAIN = 98  # which no other test uses
SETUP: dict[str, Any] = runpy.run_path(str(ROOT / "setup.py"))
EXECUTABLES = {
    "bin/bm-sensors": "bm_sensors.cli.start:main",
    "lib/bm_sensors/sensor_node": "bm_sensors.cli.start:sensor_node",
    "lib/bm_sensors/world_node": "bm_sensors.cli.start:world_node",
}
# The sweep extra, and what pydantic, Jinja2 and rclpy each pin for themselves.
FROM_ELSEWHERE = {
    "dask",
    "distributed",
    "pydantic_core",
    "markupsafe",
    "rcl_interfaces",
    "rosidl_parser",
}


def test_both_routes_declare_the_same_executables() -> None:
    calls = re.findall(
        r"^install_executable\((\S+) (\S+) (\S+)\)", (ROOT / "CMakeLists.txt").read_text(), re.M
    )
    from_cmake = {path: f"{module}:{function}" for path, module, function in calls}
    scripts = (ROOT / "pyproject.toml").read_text().split("[project.scripts]")[1].split("[")[0]
    from_pip = {f"bin/{name}": entry for name, entry in re.findall(r'(\S+) = "(.+)"', scripts)}
    from_pip |= {
        path: entry
        for path, entry in from_cmake.items()
        if any(Path(path).match(pattern) for pattern in SETUP["GENERATED"])
    }
    assert from_cmake == from_pip == EXECUTABLES


@pytest.mark.parametrize("entry", EXECUTABLES.values())
def test_each_executable_has_its_function(entry: str) -> None:
    module, function = entry.split(":")
    if module.startswith("bm_sensors.ros"):
        pytest.importorskip("rclpy")
    assert callable(getattr(import_module(module), function))


@pytest.mark.parametrize("distro", SETUP["RUN_WHEELS"])
def test_pinned_wheels_cover_the_ros_dependencies(distro: str) -> None:
    for wheel in SETUP["RUN_WHEELS"][distro] + SETUP["BUILD_WHEELS"][distro]:
        assert re.fullmatch(r"\S+==[\d.]+", wheel)
    from_pip = {
        re.split(r"[\[=]", wheel)[0].removeprefix("ros-").removeprefix(f"{distro}-")
        for wheel in SETUP["RUN_WHEELS"][distro]
    }
    declared = {
        str(element.text).replace("_", "-")
        for element in ElementTree.parse(ROOT / "package.xml").iter()
        if element.tag in ("depend", "exec_depend")
    }
    without_wheel = {"launch", "launch-ros", "rviz2", "tf2-msgs"}
    assert from_pip == declared - without_wheel - {"rosidl-default-runtime"}


def test_every_library_is_bounded_on_both_sides() -> None:
    for line in SETUP["LIBRARIES"]:
        assert {bound.operator for bound in Requirement(line).specifier} == {">=", "<"}, line


@pytest.mark.slow
def test_the_libraries_that_are_declared_are_those_that_are_imported() -> None:
    imported = set()
    for path in (ROOT / "bm_sensors").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    providers = metadata.packages_distributions()
    ros = {element.text for element in ElementTree.parse(ROOT / "package.xml").iter()}
    others = imported - ros - sys.stdlib_module_names - FROM_ELSEWHERE
    needed = {canonicalize_name(providers[module][0]) for module in others}
    requirements = map(Requirement, SETUP["LIBRARIES"])
    declared = {
        canonicalize_name(r.name) for r in requirements if not r.marker or r.marker.evaluate()
    }
    assert needed == declared - {"etils"}  # which is there only for its bound


def choose_distro(
    monkeypatch: pytest.MonkeyPatch, machine: str = "x86_64", **variables: str
) -> object:
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("sys.version_info", (3, 12))
    monkeypatch.setattr("os.environ", variables)
    try:
        return SETUP["wheel_distro"]()
    finally:
        monkeypatch.undo()


def test_ros_distro_selects_the_wheels(monkeypatch: pytest.MonkeyPatch) -> None:
    assert choose_distro(monkeypatch) == "kilted"
    assert choose_distro(monkeypatch, ROS_DISTRO="jazzy") == "jazzy"
    with pytest.raises(SystemExit, match="no ROS wheels for ROS_DISTRO=humble"):
        choose_distro(monkeypatch, ROS_DISTRO="humble")


def test_arm_and_a_sourced_ros_get_no_wheels(
    monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    assert choose_distro(monkeypatch, "aarch64") is None
    assert "only for Linux on x86-64" in capsys.readouterr().err
    assert choose_distro(monkeypatch, ROS_VERSION="2", ROS_DISTRO="jazzy") is None
    assert "ROS 2 is sourced" in capsys.readouterr().err


@pytest.mark.live
def test_every_message_is_generated() -> None:
    pytest.importorskip("rclpy")
    generated = import_module("bm_sensors.msg")
    for path in (ROOT / "msg").glob("*.msg"):
        getattr(generated, path.stem).__import_type_support__()


@pytest.mark.live
def test_tf_message_has_the_upstream_type_hash() -> None:
    rclpy = pytest.importorskip("rclpy")
    context = rclpy.Context()
    rclpy.init(context=context, domain_id=DOMAIN)
    try:
        node = rclpy.create_node("type_hash", context=context)
        node.create_publisher(import_module("tf2_msgs.msg").TFMessage, "/type_hash", 1)
        publisher = node.get_publishers_info_by_topic("/type_hash")[0]
        node.destroy_node()
    finally:
        context.shutdown()
    if not hasattr(publisher, "topic_type_hash"):
        pytest.skip("this ROS distribution has no type hashes")
    upstream = get_typestore(Stores.ROS2_JAZZY).hash_rihs01("tf2_msgs/msg/TFMessage")
    assert str(publisher.topic_type_hash) == upstream


@pytest.mark.slow
def test_only_live_modules_import_ros() -> None:
    ros = {element.text for element in ElementTree.parse(ROOT / "package.xml").iter()}
    ros = ros - {"bm_sensors"} | {"bm_sensors.msg", "bm_sensors.srv", "ros_clients"}
    for path in (ROOT / "test").rglob("test_*.py"):
        imported = set()
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported |= {node.module, node.module.partition(".")[0]}
        assert is_live_module(path) or not imported & ros, path
