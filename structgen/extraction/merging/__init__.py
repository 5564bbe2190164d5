"""For a document in pieces: what to ask of each piece, and how their answers become one."""

from structgen.extraction.merging.relaxing import piece_schema
from structgen.extraction.merging.values import Merged, Origin, merge

__all__ = ["Merged", "Origin", "merge", "piece_schema"]
