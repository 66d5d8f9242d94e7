"""Rigid-body dynamics, on MuJoCo."""
