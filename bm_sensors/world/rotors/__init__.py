"""Rotors, and the flight controller of the `multirotor` motion."""
