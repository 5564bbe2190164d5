"""Continuous batching: which sequences and tokens go into each forward pass, and what is cached."""
