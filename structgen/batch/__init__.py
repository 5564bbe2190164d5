"""Many documents to one table: `inputs` are answered into a `store`, which is `export`ed."""
