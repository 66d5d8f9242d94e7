"""The signature, line-of-sight, light and radio models, which run in the world node."""
