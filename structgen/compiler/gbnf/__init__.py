"""Context-free grammars: a tree of rules, its GBNF, and what can be done with it and no model."""
