"""Writes, mends and reads recordings."""
