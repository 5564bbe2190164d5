"""The engine that runs a GGUF file in this process. Only this package imports llama_cpp."""
