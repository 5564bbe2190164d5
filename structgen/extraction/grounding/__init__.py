"""Where a document holds the values of an answer, and how far to trust each."""
