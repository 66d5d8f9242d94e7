"""Reads numbers in delimited text, with their names and units."""
