"""Text without a model or a grammar: encodings, characters, JSON, numbers and dates."""
