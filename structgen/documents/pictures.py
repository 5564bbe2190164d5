"""Image files and PDF pages as upright RGB pictures of bounded size."""

import io
import math
from collections.abc import Iterator

import pi_heif
import pypdfium2 as pdfium
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from structgen.documents import limits
from structgen.documents.document import PageImage
from structgen.errors import FailureKind, InputError

_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "GIF", "BMP", "AVIF", "HEIF")
_JPEG_QUALITY = 92
_LONGEST_SHOWN = 4096
_NARROWEST_SHAPE = 16

_POINTS_PER_INCH = 72


def set_up_pillow() -> None:
    """Let Pillow open HEIC and large images. This is global, so only a child process calls it."""
    pi_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None  # We check each page, and allow a phone's 200 megapixels.


def load_pictures(data: bytes, most_pixels: int = 20_000_000) -> Iterator[Image.Image]:
    """Yield each page of a TIFF, or the one picture of another file, within `most_pixels`."""
    try:
        file = Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        raise InputError("The image is damaged.", hint="Save or download it again.") from None
    # Further frames of other formats are animation, thumbnails or depth maps.
    for frame in ImageSequence.Iterator(file) if file.format == "TIFF" else [file]:
        _check_pixels(*frame.size)
        frame.draft("RGB", _size_within(frame, most_pixels))
        picture = _on_white(ImageOps.exif_transpose(frame))
        picture.thumbnail(_size_within(picture, most_pixels))
        yield picture


def page_image(picture: Image.Image, unread: str | None = None) -> PageImage:
    """Scale a picture down for a vision model, and compress it."""
    shown = picture.resize(_size_within(picture, limits.SHOWN_PIXELS), Image.Resampling.LANCZOS)
    shown.thumbnail((_LONGEST_SHOWN, _LONGEST_SHOWN))
    # A projector would scale a thinner strip to no pixels at all.
    least = math.ceil(max(shown.size) / _NARROWEST_SHAPE)
    paper = Image.new("RGB", (max(shown.width, least), max(shown.height, least)), "white")
    paper.paste(shown)
    return compressed(paper, unread)


def compressed(picture: Image.Image, unread: str | None = None) -> PageImage:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=_JPEG_QUALITY)
    return PageImage(file.getvalue(), *picture.size, unread)


def _check_pixels(width: int, height: int) -> None:
    if width * height > limits.MEGAPIXELS * 1_000_000:
        raise InputError(
            f"The image is {width:,} by {height:,} pixels, "
            f"over the limit of {limits.MEGAPIXELS} megapixels.",
            hint="Scale it down.",
            kind=FailureKind.TOO_LONG,
        )


def _size_within(picture: Image.Image, most_pixels: int) -> tuple[int, int]:
    scale = min(1, math.sqrt(most_pixels / (picture.width * picture.height)))
    return max(1, int(picture.width * scale)), max(1, int(picture.height * scale))


def _on_white(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # Sixteen bits of grey, which a plain conversion clips.
        return picture.convert("I").point(lambda level: level / 256).convert("RGB")
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    paper = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(paper, picture.convert("RGBA")).convert("RGB")


def render(page: pdfium.PdfPage, dpi: int = 300, most_pixels: int = 20_000_000) -> Image.Image:
    """Draw a PDF page in RGB at `dpi`, or at less if it would otherwise pass `most_pixels`."""
    width, height = page.get_size()
    scale = min(dpi / _POINTS_PER_INCH, math.sqrt(most_pixels / max(width * height, 1)))
    picture: Image.Image = page.render(scale=scale).to_pil().convert("RGB")
    return picture
