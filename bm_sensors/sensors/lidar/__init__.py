"""The `lidar` type: 2D and 3D laser scanners."""
