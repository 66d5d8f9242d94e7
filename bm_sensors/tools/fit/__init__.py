"""`bm-sensors fit`: a device's noise, from its log."""
