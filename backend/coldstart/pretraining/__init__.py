"""Adapting an encoder to a pool's own images, with no labels."""
