"""The ten stages that every sensor passes through."""
