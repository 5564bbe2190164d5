"""Works out whether a shape has any value, and in which order its entries may come."""
