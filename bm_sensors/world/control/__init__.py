"""Joint controllers, as ros2_control has them: forward, trajectory and topic hardware."""
