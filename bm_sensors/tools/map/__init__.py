"""`bm-sensors map`: a world's occupancy map."""
