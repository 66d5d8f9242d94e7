"""Reads an IMU's log from a bag or a table."""
