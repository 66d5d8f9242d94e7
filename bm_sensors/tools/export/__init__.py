"""`bm-sensors export`: a recording as a dataset in another project's format."""
