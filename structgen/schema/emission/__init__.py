"""From shapes to rules."""
