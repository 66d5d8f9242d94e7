"""Sets up Fast DDS: its transport and its discovery."""
