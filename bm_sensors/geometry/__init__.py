"""Meshes, primitives, links and joints, whichever file they came from."""
