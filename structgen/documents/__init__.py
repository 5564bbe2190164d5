"""Reading files: from a PDF, a mail or a table's row to the text that the model is given."""
