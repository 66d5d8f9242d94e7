"""The `gnss` type: a satellite receiver."""
