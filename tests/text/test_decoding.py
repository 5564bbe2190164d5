import random
import subprocess
import sys

import pytest

from structgen.errors import InputError
from structgen.text.decoding import decode, read_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
LEGACY = {
    "cp1252": [
        *("Café", "5 €", "£5", "20 °C", "naïve", "Größe: 5 m²", "“quoted” – it’s…", "Škoda"),
        *("José García\nSøren\nZoë", "¿Qué tal? ¡Mañana!", "São João, ação nº 5", "«\xa0été\xa0»"),
        *("høj øl, støy", "perché è così", "Þórður á Íslandi", "ÉCOLE", "• one\n• two"),
    ],
    "mac_roman cp850": ["Müller GmbH, Straße 5", "première fenêtre à côté"],
    "cp1250 iso8859_2": ["Faktura za usługi, Łódź", "Děkujeme za objednávku, číslo účtu"],
    "cp1254": ["Işık Yılmaz, İstanbul"],
    "cp1251 koi8_r cp866": ["Москва", "имя,город\nИван,Казань"],
    "cp1253": ["Καλημέρα, τιμολόγιο 5"],
    "cp1255": ["שלום, חשבונית מספר 5"],
    "cp1256": ["مرحبا، فاتورة رقم 5"],
    "cp874": ["ใบแจ้งหนี้เลขที่ 5"],
    "cp932 euc_jp iso2022_jp": ["請求書の番号は15です。", "名前,住所\n山田花子,大阪"],
    "gbk": ["发票号码是15，请尽快付款。"],
    "big5": ["發票號碼是15，請盡快付款。"],
    "cp949": ["청구서 번호는 15입니다."],
}


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", ["hello", "Zoë paid 5 € 😀", "Привет мир", "請求書の番号です。\n"])
def test_unicode_is_read_with_or_without_a_mark(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(text, each) for names, texts in LEGACY.items() for each in names.split() for text in texts],
)
def test_short_texts_in_older_encodings_are_recognised(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_one_accent_after_much_ascii_is_found():
    text = "plain words\n" * 20_000 + "Café"
    assert decode(text.encode("cp1252")) == text


def test_line_ends_become_newlines():
    assert decode(b"a\r\nb\rc\n") == "a\nb\nc\n"


def test_a_stray_byte_does_not_spoil_utf8():
    assert decode("Zoë, José, Jürgen: it".encode() + b"\x92s") == "Zoë, José, Jürgen: it’s"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("padding", ["\0", "\0\0", "\0\0\0"])
def test_padding_is_dropped_and_not_taken_for_utf16(encoding, padding):
    text = f"id,name\n1,Zoë Müller{padding},Rome\n\x1a"
    assert decode(text.encode(encoding)) == "id,name\n1,Zoë Müller,Rome\n"


def test_a_declared_encoding_is_believed_unless_the_bytes_say_otherwise():
    assert decode("è".encode("cp1252"), "windows-1250") == "č"
    assert decode("5 €".encode("cp1252"), "iso-8859-1") == "5 €"
    assert decode("Café".encode(), "iso-8859-1") == "Café"
    assert decode("Café".encode("cp1252"), "utf-8") == "Café"
    assert decode("Café".encode("cp1252"), "no-such-thing") == "Café"


@pytest.mark.parametrize(
    "data",
    [bytes(100), bytes(range(256)), *(random.Random(n).randbytes(400) for n in range(20))],
    ids=lambda data: data[:4].hex(),
)
def test_binary_data_is_refused(data):
    with pytest.raises(InputError, match="binary"):
        decode(data)


def test_utf8_loads_no_detector():
    script = (
        "import sys; from structgen.text.decoding import decode; decode('é'.encode());"
        "sys.exit('structgen.text.legacy_encodings' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_small_file_that_cannot_be_used_is_named_with_the_cause(tmp_path):
    (tmp_path / "invoice.json").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=r"schema file .*invoice\.json is not text"):
        read_text(tmp_path / "invoice.json", what="schema file")
    with pytest.raises(InputError, match=r"does not exist\. Did you mean .*invoice\.json"):
        read_text(tmp_path / "invoise.json", what="schema file")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path, what="schema file")
