"""Constraints on an answer: a class for each kind, and the ways to name them."""
