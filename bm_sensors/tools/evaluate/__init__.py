"""`bm-sensors evaluate`: checks a recorded run against limits."""
