"""The engines that run a model: llama.cpp in this process, or a server. Neither parses JSON."""
