"""Models that answer requests. An engine knows nothing of JSON."""
