"""Readers for meshes, URDF, xacro, SDF and YAML."""
