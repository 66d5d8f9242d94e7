"""Reads SDFormat worlds and models."""
