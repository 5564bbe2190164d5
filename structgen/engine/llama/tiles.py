"""An image among a prompt's tokens."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from structgen.documents.document import PageImage

FIRST_STAND_IN = 1 << 31
"""Above any vocabulary, and still an unsigned 32-bit number."""


@dataclass(eq=False)
class Tile:
    """A part of an image that is encoded at once, and enters the cache whole.

    In a list of tokens it is `stand_in`, once for each of its `cells`. No other tile ever has that
    number, so lists agree on the whole of a tile or on none of it. Under M-RoPE a tile takes fewer
    `positions` than cells. One that is not causal must fit a single batch.
    """

    image: PageImage
    index: int
    stand_in: int
    cells: int
    positions: int
    is_causal: bool
    embeddings: NDArray[np.float32] | None = None

    @property
    def tokens(self) -> list[int]:
        return [self.stand_in] * self.cells
