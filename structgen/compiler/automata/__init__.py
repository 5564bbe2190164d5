"""Regular languages over decoded characters: patterns, lengths, numbers, phrases and runs."""
