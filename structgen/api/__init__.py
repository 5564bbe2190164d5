"""The public Python calls. Each command of the CLI is one of them."""
