"""The prompt: instructions, examples, conversations and page images."""
