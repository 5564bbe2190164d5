"""Labelled rows to a specialist: a small model that is trained for one constraint."""
