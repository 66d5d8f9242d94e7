"""`bm-sensors report`: a recording as one HTML page."""
