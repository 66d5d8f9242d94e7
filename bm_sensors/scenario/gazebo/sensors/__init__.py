"""Gazebo's sensors as our sensors' keys."""
