"""Weather, air, gases, gravity and the magnetic field."""
