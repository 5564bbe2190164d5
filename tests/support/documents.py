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


def placed(text, x=72, y=720, matrix="1 0 0 1"):
    """An instruction to draw text on a PDF's page."""
    return f"BT /F 11 Tf {matrix} {x} {y} Tm ({text}) Tj ET\n"


def pdf(*pages, page_entries="", catalog_entries="", trailer_entries=""):
    """A page is its drawing instructions, or a scanned picture, or a (picture, instructions)."""
    objects = [f"<< /Type /Catalog /Pages 2 0 R {catalog_entries} >>".encode(), b"", _FONT]

    def add(entries, stream=None):
        length = "" if stream is None else f"/Length {len(stream)}"
        body = b"" if stream is None else b"\nstream\n" + stream + b"\nendstream"
        objects.append(f"<< {entries} {length} >>".encode() + body)
        return f"{len(objects)} 0 R"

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
            f"/Resources << /Font << /F 3 0 R >> {images} >>"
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


def word_document(body):
    namespaces = (
        'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
        'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    )
    xml = f"<w:document {namespaces}><w:body>{body}</w:body></w:document>"
    return zipped({"word/document.xml": xml})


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
