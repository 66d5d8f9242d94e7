"""The `sonar` type."""
