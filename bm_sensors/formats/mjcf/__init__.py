"""MuJoCo's MJCF, read from the model that MuJoCo's own compiler makes of it."""
