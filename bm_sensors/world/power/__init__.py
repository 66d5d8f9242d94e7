"""Batteries, their loads and the heat that they make."""
