"""Many documents to one output: finding them, keeping each result, and writing tables."""
