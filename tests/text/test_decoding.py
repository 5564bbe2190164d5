import random

import pytest

from structgen.errors import InputError, UsageError
from structgen.text.decoding import check_encoding, decode, read_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
LEGACY = {
    "cp1252": "São João, ação nº 5",
    "cp1250": "Děkujeme za objednávku, číslo účtu",
    "cp1251": "имя,город\nИван,Казань",
    "cp1253": "Καλημέρα, τιμολόγιο 5",
    "cp932": "請求書の番号は15です。",
    "iso2022_jp": "請求書の番号は15です。",
    "gbk": "发票号码是15，请尽快付款。",
    "cp949": "청구서 번호는 15입니다.",
}


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", ["hello", "Zoë paid 5 € 😀", "Привет мир", "請求書の番号です。\n"])
def test_unicode_is_read_with_or_without_a_mark(text, encoding):
    decoded = decode(text.encode(encoding))
    assert (decoded.text, decoded.notice) == (text, None)


@pytest.mark.parametrize(("encoding", "text"), LEGACY.items())
def test_an_older_encoding_is_guessed_and_named(text, encoding):
    decoded = decode(text.encode(encoding))
    assert decoded.text == text
    assert f"read as {decoded.encoding} by a guess" in decoded.notice


def test_a_given_encoding_replaces_the_guess_and_leaves_unicode_alone():
    for saved_as in ("mac_roman", "utf-8", "utf-16"):
        decoded = decode("Müller GmbH, Straße 5".encode(saved_as), "mac_roman")
        assert (decoded.text, decoded.notice) == ("Müller GmbH, Straße 5", None)


def test_bytes_that_do_not_fit_the_given_encoding_are_reported():
    decoded = decode("Zoë, José: it".encode() + b"\x92s", "utf-8")
    assert decoded.text == "Zoë, José: it\ufffds"
    assert "not valid utf-8" in decoded.notice


@pytest.mark.parametrize("name", ["klingon", "base64", ""])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(UsageError, match="no encoding"):
        check_encoding(name)


def test_one_accent_after_much_ascii_is_found():
    text = "plain words\n" * 20_000 + "Café"
    assert decode(text.encode("cp1252")).text == text


def test_line_ends_become_newlines():
    assert decode(b"a\r\nb\rc\n\x1a").text == "a\nb\nc\n"


def test_colour_codes_do_not_make_a_log_binary():
    assert decode(b"\x1b[31mfailed\x1b[0m").text == "\x1b[31mfailed\x1b[0m"


def test_a_declared_encoding_is_believed_unless_the_bytes_say_otherwise():
    def read(text, saved_as, declared):
        return decode(text.encode(saved_as), declared=declared).text

    assert read("è", "cp1252", "windows-1250") == "č"
    assert read("5 €", "cp1252", "iso-8859-1") == "5 €"
    assert read("Café", "utf-8", "iso-8859-1") == "Café"
    assert read("Café", "cp1252", "utf-8") == "Café"
    assert read("Café", "cp1252", "no-such-thing") == "Café"


@pytest.mark.parametrize(
    "data",
    [bytes(100), bytes(range(256)), *(random.Random(n).randbytes(400) for n in range(20))],
    ids=lambda data: data[:4].hex(),
)
def test_binary_data_is_refused(data):
    with pytest.raises(InputError, match="binary"):
        decode(data)


def test_a_guess_for_a_small_file_is_logged(tmp_path, caplog):
    (tmp_path / "choices.txt").write_bytes("Müller\nJürgen".encode("cp1252"))
    assert read_text(tmp_path / "choices.txt", what="choices file") == "Müller\nJürgen"
    assert "choices.txt was read as cp1252" in caplog.text


def test_a_small_file_that_cannot_be_used_is_named_with_the_cause(tmp_path):
    (tmp_path / "invoice.json").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=r"schema file .*invoice\.json is not text"):
        read_text(tmp_path / "invoice.json", what="schema file")
    with pytest.raises(InputError, match=r"does not exist\. Did you mean .*invoice\.json"):
        read_text(tmp_path / "invoise.json", what="schema file")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path, what="schema file")
