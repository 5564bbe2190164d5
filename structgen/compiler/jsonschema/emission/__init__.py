"""Writes the grammar rules for shapes."""
