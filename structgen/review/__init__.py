"""A batch as one HTML page, on which a person checks and corrects its answers."""
