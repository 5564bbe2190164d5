"""Sets of JSON values, and their intersection, union and complement."""
