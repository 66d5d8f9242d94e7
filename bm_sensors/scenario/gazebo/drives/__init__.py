"""Gazebo's drive plug-ins and ros2_control's base controllers as `drive` motions."""
