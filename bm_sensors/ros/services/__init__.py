"""The world node's services of the standard `simulation_interfaces`."""
