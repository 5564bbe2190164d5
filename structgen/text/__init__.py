"""Text with no model and no grammar: encodings, characters, JSON, numbers and dates."""
