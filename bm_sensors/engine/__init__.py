"""The one loop that steps the world and its sensors. Start with `engine.py`."""
