"""The floor seen from above: its occupancy map, its free part, and random places on it."""
