"""Readers for mesh files and their textures."""
