"""Makes surfaces of a point-cloud map: a smooth floor, and closed shells around all else."""
