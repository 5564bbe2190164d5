"""Repairs a model's malformed JSON into a value that is valid under a schema, with no model."""

from structgen.repair.scanner import Repaired, RepairError
from structgen.repair.selection import repair

__all__ = ["RepairError", "Repaired", "repair"]
