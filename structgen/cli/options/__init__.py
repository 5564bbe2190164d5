"""The options that several commands share, declared once in groups."""
