"""One module a format. Each writes a new file, and raises OSError when its disk fails."""
