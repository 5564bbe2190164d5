"""The pictures that stand beside the fields of scans and photos, within a limit on their size."""

import base64
import io

from PIL import Image

from structgen.batch.store.originals import Original, Originals
from structgen.documents.document import PageImage
from structgen.text.exact_json import Json

_MOST_PAGES = 12
_WEBP = {"quality": 55, "method": 2}


class Gallery:
    """Those asked for first get the room. `missing` and `left_out` count the others."""

    def __init__(self, originals: Originals, megabytes: int) -> None:
        self._originals = originals
        self._megabytes = megabytes
        self._room = megabytes * 1_000_000
        self.shown = self.missing = self.left_out = 0

    def exhibit(self, source: str) -> Json:
        """`pages`, a `remark` and the `original`'s source, as apply; None if it is no scan."""
        if (scan := self._originals.scans.get(source)) is None:
            return None
        if self._room <= 0:
            return self._without_room() if scan.is_recorded or scan.is_image else None
        original = self._originals.find(scan)
        if original and original.document.pages:
            return self._with_pages(original)
        if scan.is_recorded:
            return self._not_found(f"{scan.file} has moved or changed since the batch")
        if scan.is_image and not original:
            return self._not_found("the batch kept no record of it")
        return None

    def _with_pages(self, original: Original) -> Json:
        pages = enumerate(original.document.pages, 1)
        images = [(number, page) for number, page in pages if isinstance(page, PageImage)]
        count = len(original.document.pages)
        shown = [
            {"caption": f"Page {number} of {count}" if count > 1 else "", "address": _inlined(page)}
            for number, page in images[:_MOST_PAGES]
        ]
        self._room -= sum(len(page["address"]) for page in shown)
        if self._room < 0:
            return self._without_room()
        self.shown += 1
        remarks = []
        if original.has_changed:
            remarks.append("The file has changed since the batch, and is shown as it is now.")
        if len(shown) < len(images):
            remarks.append(f"These are the first {len(shown)} of {len(images)} pictures.")
        return {"pages": shown, "remark": " ".join(remarks), "original": original.document.source}

    def _not_found(self, why: str) -> Json:
        self.missing += 1
        return {"remark": f"No picture: {why}. Give its folder to review as --documents."}

    def _without_room(self) -> Json:
        self.left_out += 1
        limit = f"--pictures {self._megabytes} (megabytes)"
        return {"remark": f"No picture: the page was written with {limit}, which is used up."}


def _inlined(page: PageImage) -> str:
    file = io.BytesIO()
    Image.open(io.BytesIO(page.jpeg)).save(file, "WEBP", **_WEBP)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
