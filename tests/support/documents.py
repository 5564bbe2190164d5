"""Small real files of each kind, as bytes."""

import io
import shutil
import zipfile
import zlib
from email.message import EmailMessage

import pytest
import xlsxwriter
from PIL import Image, ImageDraw, ImageFont

needs_tesseract = pytest.mark.skipif(
    not shutil.which("tesseract"), reason="install tesseract-ocr (Debian) or tesseract (Homebrew)"
)

_FONT = b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"


def picture(*lines, size=(1000, 320)):
    """A tab in a line sends the rest of it to the right margin."""
    image = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(36)
    for index, line in enumerate(lines):
        left, _, right = line.partition("\t")
        draw.text((40, 40 + 56 * index), left, "black", font)
        draw.text((size[0] - 40, 40 + 56 * index), right, "black", font, anchor="ra")
    return image


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def placed(text, x=72, y=720, matrix="1 0 0 1", size=11, font="F"):
    """An instruction to draw text on a PDF's page."""
    return f"BT /{font} {size} Tf {matrix} {x} {y} Tm ({text}) Tj ET\n"


def pdf(
    *pages,
    page_entries="",
    catalog_entries="",
    trailer_entries="",
    fonts="",
    resources="",
    extra=(),
):
    """A page is its drawing instructions, or a scanned picture, or a (picture, instructions).

    `extra` are further objects, numbered from 4: each is its entries, or (entries, stream).
    """
    objects = [f"<< /Type /Catalog /Pages 2 0 R {catalog_entries} >>".encode(), b"", _FONT]

    def add(entries, stream=None):
        length = "" if stream is None else f"/Length {len(stream)}"
        body = b"" if stream is None else b"\nstream\n" + stream + b"\nendstream"
        objects.append(f"<< {entries} {length} >>".encode() + body)
        return f"{len(objects)} 0 R"

    for each in extra:
        add(*((each[0], each[1].encode()) if isinstance(each, tuple) else (each,)))

    def add_page(scan, drawing):
        images, height = "", 792
        if scan:
            size = f"/Width {scan.width} /Height {scan.height} /BitsPerComponent 8"
            entries = f"/Subtype /Image {size} /ColorSpace /DeviceGray /Filter /FlateDecode"
            images = f"/XObject << /I {add(entries, zlib.compress(scan.convert('L').tobytes()))} >>"
            height = 612 * scan.height // scan.width
            drawing = f"q 612 0 0 {height} 0 0 cm /I Do Q\n{drawing}"
        return add(
            f"/Type /Page /Parent 2 0 R /MediaBox [0 0 612 {height}] {page_entries} "
            f"/Contents {add('', drawing.encode('cp1252'))} "
            f"/Resources << /Font << /F 3 0 R {fonts} >> {images} {resources} >>"
        )

    pairs = (
        page if isinstance(page, tuple) else (None, page) if isinstance(page, str) else (page, "")
        for page in pages
    )
    kids = " ".join(add_page(*pair) for pair in pairs)
    objects[1] = f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>".encode()
    return _bound(objects, trailer_entries)


def _bound(objects, trailer_entries):
    data, index = b"%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer_entries} >>\n"
    return data + f"{index}{trailer}startxref\n{len(data)}\n%%EOF\n".encode()


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def word_document(body, **parts):
    """`parts` are the contents of styles.xml, numbering.xml and the like, by their first name."""
    namespaces = (
        'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
        'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
        'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
    )
    xml = f"<w:document {namespaces}><w:body>{body}</w:body></w:document>"
    others = {f"word/{n}.xml": f"<w:{n} {namespaces}>{part}</w:{n}>" for n, part in parts.items()}
    return zipped({"word/document.xml": xml, **others})


def workbook(hidden=(), **sheets):
    """A cell is a value, or a (value, number format)."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if name in hidden:
                sheet.hide()
            for y, row in enumerate(rows):
                for x, cell in enumerate(row):
                    value, style = cell if isinstance(cell, tuple) else (cell, None)
                    sheet.write(y, x, value, style and book.add_format({"num_format": style}))
    return file.getvalue()


def mail(body, subject="Invoice", attachments=()):
    """An attachment is a (name, bytes), or another mail."""
    message = EmailMessage()
    message["From"], message["To"] = "Zoë <zoe@example.com>", "bo@example.com"
    message["Subject"] = subject
    message.set_content(body)
    for attached in attachments:
        if isinstance(attached, EmailMessage):
            message.add_attachment(attached)
        else:
            message.add_attachment(attached[1], "application", "octet-stream", filename=attached[0])
    return message


def rendered(data):
    """The top of a PDF's first page as a PNG, as a scanner would give it."""
    import pypdfium2

    return saved(pypdfium2.PdfDocument(data)[0].render(3, crop=(0, 550, 0, 0)).to_pil(), "PNG")


def remapped_pdf(*pages, names):
    """A PDF whose font G is Helvetica, but says that each of its glyphs is `names[glyph]`."""
    pairs = " ".join(
        f"<{ord(g):02X}> <{name.encode('utf-16-be').hex()}>" for g, name in names.items()
    )
    mapping = (
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap 1 begincodespacerange "
        f"<00> <FF> endcodespacerange {len(names)} beginbfchar {pairs} endbfchar endcmap end end"
    )
    font = _FONT.decode().strip("<>") + "/ToUnicode 5 0 R"
    return pdf(*pages, fonts="/G 4 0 R", extra=[font, ("", mapping)])
