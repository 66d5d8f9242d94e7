"""The `radar` type."""
