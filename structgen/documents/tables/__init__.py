"""Files read by rows or lines, where each row or line is a document of its own."""
