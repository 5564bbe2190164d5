"""Regular expressions: ECMA-262 patterns parsed and compiled to languages."""
