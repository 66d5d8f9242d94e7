"""What `bm-sensors test` adds to a recording: the course of the mission, and the results."""
