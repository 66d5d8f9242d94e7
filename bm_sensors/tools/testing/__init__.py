"""`bm-sensors test`: runs the software under test beside the simulator, and judges the runs."""
