"""Bags and the manifest."""
