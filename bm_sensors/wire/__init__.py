"""Measurements and Truth as ROS messages, and their sealing."""
