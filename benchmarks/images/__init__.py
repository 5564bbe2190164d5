"""Receipts read by a model that can see, with and without the grammar, and by OCR."""
