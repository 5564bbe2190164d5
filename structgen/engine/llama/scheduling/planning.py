"""Chooses the layout and the size of a context, and how many requests it takes at once."""

from collections import deque
from collections.abc import Sequence

from structgen.engine.llama.decoding.decoder import MAX_QUERY_OUTPUTS
from structgen.engine.llama.runtime.context import CELL_STEP, CacheLayout, ContextSize
from structgen.engine.llama.runtime.weights import ModelInfo
from structgen.engine.llama.scheduling.batching import SequenceGroup

_MAX_SLOTS = 128
_INITIAL_OUTPUT_ESTIMATE = 64
_MAX_OUTPUT_RESERVED = 4096
_MIN_CACHE_BYTES = 256 << 20
_RECENT_REQUESTS = 32

_LONGEST_PLAIN_PROMPT = 4096  # Under plain attention, a pass's scores grow with the prompt.
_SEPARATE_SLOTS = 16  # More would gain under a tenth.
_FEWEST_SEPARATE_SLOTS = 3
# In a compact cache every token attends over all the documents, so they are few and short.
_COMPACT_GROUPS, _COMPACT_TOKENS = 6, 1024


class ContextPlanner:
    """Sizes a context to its requests. A low estimate costs a preemption, never an answer."""

    def __init__(
        self,
        info: ModelInfo,
        spare_bytes: int,
        *,
        on_gpu: bool,
        parallel: int | None,
        is_cpu_only: bool = False,
    ) -> None:
        # Left to itself on a CPU, the cache takes about as much memory as the weights do.
        if not on_gpu and parallel is None:
            spare_bytes = min(spare_bytes, max(_MIN_CACHE_BYTES, info.weight_bytes))
        self._max_cells = spare_bytes // max(1, info.bytes_per_token)
        self._max_slots = min(_MAX_SLOTS - 1, spare_bytes // max(1, info.bytes_per_sequence))
        self._batch = 1024 if on_gpu else 256
        self._usual_output = float(_INITIAL_OUTPUT_ESTIMATE)
        self._may_attend_plainly = is_cpu_only and info.cuttable
        self._separate_slots = parallel or _SEPARATE_SLOTS
        self._are_wide: deque[bool] = deque(maxlen=_RECENT_REQUESTS)
        self.parallel = parallel or (64 if on_gpu else 24)
        # What reading the weights costs a CPU, in tokens. A quantized token costs twice as much.
        self.weights_cost = 8.0 if info.weight_bytes > 1.5 * info.parameters else 3.0

    def record_request(self, group: SequenceGroup) -> None:
        """Note whether a request follows several sequences at once."""
        self._are_wide.append(group.decoder.width > 1)

    def record_output(self, tokens: int) -> None:
        self._usual_output += (tokens - self._usual_output) / 8

    def record_overflow(self) -> None:
        self._usual_output = min(_MAX_OUTPUT_RESERVED, self._usual_output * 2)

    def shrink(self, failed: ContextSize, groups: Sequence[SequenceGroup]) -> bool:
        """Halve the limits after a context ran out of memory. Return whether that makes it less."""
        self._max_cells, self._max_slots = failed.cells // 2, (failed.slots - 1) // 2
        self._batch = max(256, self._batch // 2)
        size = self.size_for(groups)
        return size != failed and size.cells <= failed.cells and size.slots <= failed.slots

    def own_cells(self, group: SequenceGroup) -> int:
        """Estimate the cells that a group needs beyond the shared prefix."""
        best = group.decoder.best
        output = min(best.token_limit, max(int(self._usual_output), len(best.tokens)) + 8)
        return len(group.prompt.tokens) - group.prompt.shared + output * group.decoder.width

    def fits(self, group: SequenceGroup, size: ContextSize) -> bool:
        """Return whether a context of this size can take the group when it is otherwise empty."""
        if group.prompt.min_batch > size.batch:
            return False
        if size.layout is not CacheLayout.FLASH and not self._suits_plain_attention(group):
            return False
        if size.unified:
            cells = group.prompt.shared + self.own_cells(group)
            return cells <= size.cells and group.decoder.width < size.slots
        return self._slot_cells(group) <= size.slot_cells and group.decoder.width <= size.slots

    def fit_together(self, groups: Sequence[SequenceGroup], size: ContextSize) -> bool:
        """Return whether the last of these groups, each of which fits, should join the others."""
        if len(groups) > self.parallel:
            return False
        if size.layout is CacheLayout.COMPACT and not _fit_compactly(groups):
            return False
        cells = groups[-1].prompt.shared + sum(map(self.own_cells, groups))
        return cells <= size.cells or not size.unified

    def size_for(self, groups: Sequence[SequenceGroup]) -> ContextSize:
        """Return a size that fits any one of the groups, and as many at once as is worth it."""
        if not all(map(self._suits_plain_attention, groups)):
            return self._unified_size(groups, groups, CacheLayout.FLASH)
        # The odd retry by beams is not worth another layout, but beams and branches as a rule are:
        # separate slots must be copied whole.
        are_narrow = 4 * sum(self._are_wide) < len(self._are_wide)
        if are_narrow and (size := self._separate_size(groups)):
            return size
        return self._unified_size(groups, groups[:_COMPACT_GROUPS], CacheLayout.COMPACT)

    def is_worth_changing(self, size: ContextSize, wanted: ContextSize) -> bool:
        """Return whether to leave a context that the next group fits for the one that is wanted."""
        if wanted.layout is not size.layout:
            return wanted.layout is not CacheLayout.FLASH
        if size.unified:
            return wanted.slots >= 2 * size.slots or wanted.cells >= 2 * size.cells
        return wanted.slots >= 1.5 * size.slots

    def _suits_plain_attention(self, group: SequenceGroup) -> bool:
        is_short = len(group.prompt.tokens) <= _LONGEST_PLAIN_PROMPT
        return self._may_attend_plainly and is_short and not group.prompt.chunks

    def _slot_cells(self, group: SequenceGroup, spare_output: int = 0) -> int:
        """Estimate the cells that a group needs in a slot of its own, with a pass's padding."""
        best = group.decoder.best
        output = min(
            best.token_limit, max(int(self._usual_output), len(best.tokens)) + spare_output
        )
        asked = (len(query.tokens) for query in group.queries)
        return max([len(group.prompt.tokens) + output, *asked]) + MAX_QUERY_OUTPUTS

    def _separate_size(self, groups: Sequence[SequenceGroup]) -> ContextSize | None:
        """Size a cache of separate slots, unless too few with a copy of the prefix would fit."""
        longest = max(
            self._slot_cells(group, max(64, len(group.decoder.best.tokens))) for group in groups
        )
        cells = -(-longest // CELL_STEP) * CELL_STEP
        widths = [group.decoder.width for group in groups]
        wanted = min(sum(widths), self._separate_slots)
        slots = min(wanted, self._max_slots, self._max_cells // cells)
        if slots < max(*widths, min(wanted, _FEWEST_SEPARATE_SLOTS)):
            return None
        outputs = min(self._batch, max(64, slots * MAX_QUERY_OUTPUTS))
        return ContextSize(cells * slots, slots, self._batch, outputs, CacheLayout.SEPARATE)

    def _unified_size(
        self,
        groups: Sequence[SequenceGroup],
        at_once: Sequence[SequenceGroup],
        layout: CacheLayout,
    ) -> ContextSize:
        alone = max(
            group.prompt.shared
            + self.own_cells(group)
            + min(group.decoder.best.token_limit, _MAX_OUTPUT_RESERVED)
            for group in groups
        )
        together = max(group.prompt.shared for group in groups) + sum(map(self.own_cells, at_once))
        widest = max(group.decoder.width for group in groups)
        # A document's next request may be wider than its last, and must find its slots free.
        is_compact = layout is CacheLayout.COMPACT
        widths = (widest if is_compact else group.decoder.width for group in at_once)
        slots = 1 + max(widest, min(sum(widths), self._max_slots))
        batch = max(self._batch, *(group.prompt.min_batch for group in groups))
        cells = max(alone, min(together, self._max_cells), batch)
        return ContextSize(cells, slots, batch, max(64, slots), layout)


def _fit_compactly(groups: Sequence[SequenceGroup]) -> bool:
    tokens = sum(len(group.prompt.tokens) - group.prompt.shared for group in groups)
    return len(groups) == 1 or (len(groups) <= _COMPACT_GROUPS and tokens <= _COMPACT_TOKENS)
