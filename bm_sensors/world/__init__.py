"""Entities, motion, contacts, the environment, Truth and the ray-casting scene."""
