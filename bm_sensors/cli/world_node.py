"""The `world_node` executable, to which this layer can give a viewer."""

from typing import NoReturn

from bm_sensors.cli.view import viewer_if_asked
from bm_sensors.ros.entry import world_main


def main() -> NoReturn:
    """Run the world node, which takes its settings from ROS parameters."""
    world_main(viewer_if_asked)
