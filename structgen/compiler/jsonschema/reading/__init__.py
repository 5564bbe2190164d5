"""Reads the keywords of a schema into shapes, and resolves its references."""
