"""Whole jobs as processes, structgen's beside its peers': `make bench`."""
