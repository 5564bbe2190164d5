"""The wrappers around llama.cpp's C API: weights, vocabulary, context and image projector."""
