"""Which values a shape really has, and the order in which their entries may come."""
