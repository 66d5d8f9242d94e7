"""Motions that follow a script, a trajectory file or another simulator."""
