"""The true state of the world at each step, and its interpolation to any time."""
