"""From a file to the text that the model is given."""
