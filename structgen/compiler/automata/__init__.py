"""Regular languages over characters, for patterns, lengths, numbers, phrases and substrings."""
