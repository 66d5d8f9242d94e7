"""Turns the Gazebo sensors, plug-ins and settings of robot and world files into scenario keys."""
