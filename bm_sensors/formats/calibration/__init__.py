"""Readers for cameras', LiDARs' and IMUs' calibration files."""
