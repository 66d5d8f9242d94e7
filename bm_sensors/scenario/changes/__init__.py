"""Spawning, deleting and moving: how one compiled scenario leads to the next."""
