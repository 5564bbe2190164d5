"""Words with positions, from a PDF or from OCR, to text in the order that a person reads it."""
