"""From a model's name to a GGUF file: find it, download it, convert it."""
