"""`bm-sensors sweep`: many recordings of one scenario."""
