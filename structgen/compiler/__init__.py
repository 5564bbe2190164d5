"""A JSON Schema, regex or GBNF grammar to rules that llama.cpp can load and run safely."""
