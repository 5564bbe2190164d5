"""The page for checking and correcting a batch, served on loopback or written as one file."""
