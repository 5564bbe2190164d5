"""What the commands do, as Python calls. Those that `structgen` exports are public."""
