"""Publishes messages on time, and no faster than subscribers take them."""
