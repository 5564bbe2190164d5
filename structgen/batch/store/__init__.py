"""The SQLite file beside a batch's output, which keeps its documents and answers."""
