"""The compiler from JSON Schema to GBNF.

`reading` turns keywords into `shapes`, which are sets of JSON values. `layout` works out which
entries of an array or object may follow which, and `emission` writes the rules. `compiler` runs
those stages.
"""
