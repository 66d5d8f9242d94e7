"""Wheeled bases and their controllers."""
