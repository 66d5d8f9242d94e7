"""pip and colcon are two descriptions of one package. These tests keep them in step."""

import ast
import os
import re
import runpy
import shutil
import subprocess
import sys
from importlib import import_module, metadata
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from rosbags.typesys import Stores, get_typestore

ROOT = Path(__file__).parents[1]
TOUR = ROOT / "test" / "feature_tour.py"
DOMAIN = 99  # the install check's; the other live tests may be running beside it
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
LOAD_MESSAGES = """
from rclpy.serialization import deserialize_message, serialize_message
from bm_sensors.msg import Contact
from tf2_msgs.msg import TFMessage

for message in (Contact(force=2.0), TFMessage()):
    assert deserialize_message(serialize_message(message), type(message)) == message
"""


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


def test_every_message_is_generated() -> None:
    pytest.importorskip("rclpy")
    generated = import_module("bm_sensors.msg")
    for path in (ROOT / "msg").glob("*.msg"):
        getattr(generated, path.stem).__import_type_support__()


@pytest.mark.live
def test_tf_message_has_the_upstream_type_hash() -> None:
    rclpy = pytest.importorskip("rclpy")
    context = rclpy.Context()
    rclpy.init(context=context, domain_id=DOMAIN - 1)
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


def run(*command: str | Path, cwd: Path, **variables: str) -> None:
    """Runs a command with none of this environment's library or module paths."""
    own = ("_ROS_WHEELS_BOOTSTRAP_COMPLETE", "LD_LIBRARY_PATH", "PYTHONPATH", "VIRTUAL_ENV")
    environment = {name: value for name, value in os.environ.items() if name not in own}
    environment |= {"ROS_DOMAIN_ID": str(DOMAIN), "ROS_HOME": str(cwd / ".ros"), **variables}
    subprocess.run(command, cwd=cwd, env=environment, check=True)


def files_below(folder: Path) -> set[Path]:
    return {
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def assert_complete(prefix: Path, source: Path) -> None:
    package = next(prefix.glob("lib/python3*/site-packages/bm_sensors"))
    assert files_below(source / "bm_sensors") <= files_below(package)
    share = prefix / "share" / "bm_sensors"
    for folder in ("config", "launch", "msg"):
        assert files_below(source / folder) <= files_below(share / folder)
    assert (share / "package.xml").is_file()
    assert (prefix / "share/ament_index/resource_index/packages/bm_sensors").is_file()
    for path, entry in EXECUTABLES.items():
        assert os.access(prefix / path, os.X_OK)
        assert "from {} import {}".format(*entry.split(":")) in (prefix / path).read_text()


installs = pytest.mark.skipif(
    not os.environ.get("BM_SENSORS_TEST_INSTALL"), reason="takes minutes: run `make test-install`"
)


@installs
@pytest.mark.timeout(1200)
def test_every_feature_works_with_the_lowest_allowed_versions(tmp_path: Path) -> None:
    uv, python = (sys.executable, "-m", "uv", "--quiet"), tmp_path / "venv" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    lowest = ("--resolution", "lowest-direct", "--requirement", ROOT / "requirements.txt")
    tools = ("pytest>=8.1", "pytest-timeout>=2.3", "hypothesis>=6.100")
    run(*uv, "pip", "install", "--python", python, *lowest, *tools, cwd=tmp_path)
    run(python, TOUR, cwd=tmp_path, PYTHONPATH=str(ROOT))
    core = ["test/core", "test/formats", "test/pipeline"]
    # These need OpenCV and ROS.
    core += ["--ignore=test/formats/test_camera_calibration.py"]
    core += ["--ignore=test/pipeline/test_faults.py"]
    run(python, "-m", "pytest", "--quiet", "-pno:cacheprovider", *core, cwd=ROOT)


@installs
@pytest.mark.live
@pytest.mark.timeout(1200)
def test_a_wheel_and_a_colcon_build_each_run_the_demo(tmp_path: Path) -> None:
    """One test, because filling the environment that both use is the slowest part."""
    if reason := SETUP["reason_to_omit_ros"]():
        pytest.skip(reason)
    workspace, venv = tmp_path / "workspace", tmp_path / "venv"
    source = workspace / "src" / "bm_sensors"
    untracked = (".*", "*.egg-info", "__pycache__", "build", "dist", "install", "log", "out")
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(*untracked))
    python = venv / "bin" / "python"
    pip = (python, "-m", "pip", "--quiet")
    demo = ("run", "--duration", "1")

    run(sys.executable, "-m", "pip", "--quiet", "wheel", "--no-deps", source, cwd=tmp_path)
    run(sys.executable, "-m", "venv", venv, cwd=tmp_path)
    run(*pip, "install", "--no-compile", *tmp_path.glob("*.whl"), cwd=tmp_path)
    assert_complete(venv, source)
    run(python, "-c", LOAD_MESSAGES, cwd=tmp_path)
    run(venv / "bin" / "bm-sensors", *demo, cwd=tmp_path)
    (tmp_path / "tour").mkdir()
    run(python, TOUR, cwd=tmp_path / "tour")

    # The ROS wheels stand in for a ROS installation.
    tools = SETUP["BUILD_TOOLS"] + SETUP["BUILD_WHEELS"][SETUP["wheel_distro"]()]
    run(*pip, "uninstall", "--yes", "bm_sensors", cwd=tmp_path)
    run(*pip, "install", "--no-compile", "colcon-ros", *tools, cwd=tmp_path)
    ros = {
        "AMENT_PREFIX_PATH": str(venv),
        "CMAKE_PREFIX_PATH": str(venv),
        "PATH": os.pathsep.join([str(venv / "bin"), os.environ["PATH"]]),
    }
    quick = ("-DBUILD_TESTING=OFF", "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0")
    run("colcon", "build", "--cmake-args", *quick, cwd=workspace, **ros)
    assert_complete(workspace / "install" / "bm_sensors", source)
    sourced = ("sh", "-c", '. install/local_setup.sh && exec "$@"', "sh")
    run(*sourced, python, "-c", LOAD_MESSAGES, cwd=workspace, **ros)
    run(*sourced, "bm-sensors", *demo, cwd=workspace, **ros)
