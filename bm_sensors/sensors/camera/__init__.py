"""The `camera` type: colour, depth and stereo images, with labels."""
