"""Turns a store's records into a JSONL, CSV, XLSX or SQLite file."""
