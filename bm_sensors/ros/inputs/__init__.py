"""Turns what comes from ROS into commands for the engine."""
