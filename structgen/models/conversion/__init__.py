"""Llama-architecture safetensors to GGUF without torch, and one weight type to another."""
