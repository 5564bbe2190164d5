"""GBNF grammars: their tree, parser and printer, rewriting passes, a matcher and a sampler."""
