"""Which lane a read goes to, and how much of it the cache already holds."""

from collections.abc import Iterable, Sequence

from structgen.engine.llama.context import Context
from structgen.engine.llama.jobs import Cursor
from structgen.engine.llama.prompts import common_length
from structgen.engine.llama.search import Read


class Lanes:
    """Where the cache is not cuttable, a lane is of use only whole."""

    def __init__(self, context: Context, *, cuttable: bool) -> None:
        self.context = context
        self._cuttable = cuttable

    def best_source(self, read: Read, among: Iterable[int]) -> tuple[int, int]:
        """How many of the read's tokens the best of these lanes can give it, and which lane."""
        return max(((self._usable(lane, read), lane) for lane in among), default=(0, -1))

    def place(
        self, reads: Sequence[Read], own: Sequence[int], sources: Sequence[int]
    ) -> list[Cursor]:
        """Gives each read one of the `own` lanes, holding as much of it as any source does."""
        found = [self.best_source(read, sources) for read in reads]
        heirs = {source: index for index, (_, source) in enumerate(found) if source in own}
        spare = (lane for lane in own if lane not in heirs)
        cursors = []
        for index, (length, source) in enumerate(found):
            lane = source if heirs.get(source) == index else next(spare)
            if lane != source:
                self.context.copy(source, lane, length)
            cursors.append(Cursor(reads[index], lane))
        # Only now, when nothing more is to be copied from them.
        for source, index in heirs.items():
            self.context.cut(source, found[index][0])
        return cursors

    def _usable(self, lane: int, read: Read) -> int:
        held = self.context.held[lane]
        length = min(common_length(held, read.tokens), len(read.tokens) - read.outputs)
        return length if self._cuttable or length == len(held) else 0
