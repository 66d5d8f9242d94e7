"""The world: its entities, their motion and contacts, and the environment."""
