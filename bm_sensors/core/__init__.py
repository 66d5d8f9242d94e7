"""Time, frames, random streams, curves, settings, errors and the plug-in registry."""
