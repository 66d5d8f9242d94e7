import gc
import os

import pytest
from hypothesis import HealthCheck, settings
from scenarios import Bench, is_live_module

gc.set_threshold(10_000, 10, 100)  # Python's default would spend 7 % of the tests' time
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_ignore_collect(collection_path, config):
    """With `-m "not live"`, do not even import the modules that are live throughout."""
    if "not live" in config.getoption("markexpr") and collection_path.match("test_*.py"):
        return is_live_module(collection_path) or None
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Begin each worker's share with live tests, whose waits would leave cores idle at the end."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    if workers == 1:
        return
    live = [item for item in items if item.get_closest_marker("live")]
    others = [item for item in items if not item.get_closest_marker("live")]
    items.clear()
    for worker in range(workers):
        first, last = (len(others) * edge // workers for edge in (worker, worker + 1))
        items += live[worker::workers] + others[first:last]


def pytest_collection_finish():
    """The modules and the tests stay to the end, so no collection of garbage need scan them."""
    gc.freeze()


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def client(tmp_path):
    from ros_clients import Client  # needs rclpy, which most tests do not

    client = Client(tmp_path)
    gc.disable()  # a collection after thousands of tests can stall for longer than a run waits
    yield client
    gc.enable()
    client.close()
