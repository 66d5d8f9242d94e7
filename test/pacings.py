"""A pacing that keeps several steps pending, as a live run does."""

from bm_sensors.engine.pacing import Pacing


class Lead(Pacing):
    """Lets the world lead the sensors by three steps."""

    def __init__(self, engine):
        self.engine = engine

    def wait_for_step(self):
        if len(self.engine.pending) < (1 if self.engine.past_duration else 3):
            return True
        self.engine.settle()
        return False
