"""The loop that steps the world and its sensors."""
