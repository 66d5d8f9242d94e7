"""People: their figures and gait, the scripts of SDF actors, and wandering over the floor."""
