"""JSON Schema: read into shapes, laid out, and written as rules; and validated apart."""
