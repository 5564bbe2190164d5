"""Llama-architecture safetensors to Q8_0 GGUF, with numpy alone."""
