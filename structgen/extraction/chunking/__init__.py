"""A document too long for the context: split into chunks, answered, and merged."""
