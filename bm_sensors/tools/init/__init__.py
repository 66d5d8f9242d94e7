"""`bm-sensors init`: a first scenario for a robot and a world."""
