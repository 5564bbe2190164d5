"""One generation from the model, with loops broken and word rules steered."""
