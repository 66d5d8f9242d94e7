"""One module per sensor type."""
