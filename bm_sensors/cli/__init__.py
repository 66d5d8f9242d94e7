"""The `bm-sensors` command."""
