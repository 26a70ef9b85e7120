"""Gymnasium environments as worlds. The entry point is `world.create_gym_world_class`."""
