"""Reads what a person sends back, the review page's download or an edited table, into the store."""
