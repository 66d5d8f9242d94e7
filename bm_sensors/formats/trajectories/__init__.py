"""Reads timed poses from a table."""
