"""The laser model that LiDARs and range sensors share."""
