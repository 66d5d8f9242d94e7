"""Collision detection for entities that MuJoCo does not move."""
