"""Which files a batch takes, and how each becomes documents."""
