"""From a task and a document to a checked record."""
