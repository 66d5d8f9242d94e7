"""Models on a Gazebo Fuel server: their addresses, the local cache, and downloads."""
