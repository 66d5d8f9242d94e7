"""Plays a mission in a live run: waits for the software under test, and sends it goals."""
