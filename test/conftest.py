import gc
import os

import pytest
from hypothesis import HealthCheck, settings
from scenarios import Bench, is_live_module

gc.set_threshold(*gc.get_threshold()[:2], 200)  # fewer full collections, as in the command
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


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def client(tmp_path):
    from ros_clients import Client  # needs rclpy, which most tests do not

    client = Client(tmp_path)
    yield client
    client.close()
