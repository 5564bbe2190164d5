"""Workbooks: a reader for each file format, and the number formats that their cells share."""
