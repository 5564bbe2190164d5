"""A PDF's page as a picture."""

import math

import pypdfium2 as pdfium
from PIL.Image import Image

_POINTS_PER_INCH = 72


def render(page: pdfium.PdfPage, dpi: int = 300, most_pixels: int = 20_000_000) -> Image:
    """In RGB, at `dpi`, or less where the page is so large that it would pass `most_pixels`."""
    width, height = page.get_size()
    scale = min(dpi / _POINTS_PER_INCH, math.sqrt(most_pixels / max(width * height, 1)))
    picture: Image = page.render(scale=scale).to_pil().convert("RGB")
    return picture
