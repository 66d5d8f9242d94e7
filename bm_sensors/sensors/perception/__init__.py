"""The sensor types that run in the world node, on its signature, light and radio models."""
