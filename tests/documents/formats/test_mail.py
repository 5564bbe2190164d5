import base64
import io
import mailbox
import zipfile

import compressed_rtf
import pytest
from asn1crypto import cms

from structgen.documents import limits
from tests.support.documents import mail, pdf, placed, workbook, zipped
from tests.support.outlook import compound_file, properties


def body_of(document):
    return document.text.partition("\n\n")[2]


def alternatives(plain, html):
    message = mail(plain)
    message.add_alternative(html, "html")
    return bytes(message)


@pytest.mark.parametrize(
    ("plain", "html", "expected"),
    [
        (
            "Your program cannot show this message. Open it online. © 2026",
            "<p>Due: 9.50",
            "Due: 9.50",
        ),
        ("Due: 12.00 by Friday", "<p>Due: 9.50 by Friday", "Due: 9.50 by Friday"),
        ("Pay in 30 60 days", "<p>Pay in <s>30</s> 60 days", "Pay in 60 days"),
        ("Cod 9", "<table><tr><td>Cod<td><td>9<tr><td>a<td>b<td>c", "Cod | | 9\na | b | c"),
        ("Due: *9.50* <https://x.org/7>", "<p>Due: <b>9.50</b>", "Due: *9.50* <https://x.org/7>"),
        ("Your order of 3 lamps is late", "<p>News", "News\n\nYour order of 3 lamps is late"),
    ],
)
def test_a_plain_part_wins_only_if_it_says_what_the_html_says(read, plain, html, expected):
    assert body_of(read("a.eml", alternatives(plain, html))) == expected


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_each_mail_of_an_mbox_is_a_document(reader, tmp_path, line_end):
    box = mailbox.mbox(path := tmp_path / "Inbox")
    box.add(mail("Shipped.\n\nFrom now on 10:30 is\nTime: fixed."))
    box.add(mail("Grüße", attachments=[("a.txt", b"inner")]))
    box.close()
    whole, *members = reader.read_bytes(path.read_bytes().replace(b"\n", line_end), "Inbox")
    assert [(each.source, body_of(each) or each.text) for each in members] == [
        ("Inbox!1.eml", "Shipped.\n\nFrom now on 10:30 is\nTime: fixed."),
        ("Inbox!2.eml", "Grüße"),
        ("Inbox!2.eml!a.txt", "inner"),
    ]
    assert whole.is_collection and all(each.text in whole.text for each in members)


def signed(content):
    inner = {"content_type": "data", "content": content}
    data = {
        "version": "v1",
        "digest_algorithms": [],
        "encap_content_info": inner,
        "signer_infos": [],
    }
    return cms.ContentInfo({"content_type": "signed_data", "content": data}).dump()


def sealed_part(der, kind="application/pkcs7-mime"):
    headers = f"Content-Type: {kind}; name=smime.p7m\nContent-Transfer-Encoding: base64\n\n"
    return headers.encode() + base64.encodebytes(der)


@pytest.mark.parametrize("kind", ["application/pkcs7-mime", "application/octet-stream"])
def test_a_signed_mail_is_read_with_its_attachments(reader, kind):
    inner = bytes(mail("It comes to 96.00.", attachments=[("a.txt", b"inner")]))
    raw = b"From: a@example.com\nSubject: Bill\n" + sealed_part(
        signed(sealed_part(signed(inner))), kind
    )
    document, attachment = reader.read_bytes(raw, "m.eml")
    assert (
        document.text
        == "From: a@example.com\nSubject: Bill\nAttachments: a.txt\n\nIt comes to 96.00."
    )
    assert attachment.text == "inner"


def test_pgp_armour_is_dropped_and_an_encrypted_body_is_refused(read):
    clear = (
        "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\nDue:\n- -5.00\n"
        "-----BEGIN PGP SIGNATURE-----\n\nAAAA\n-----END PGP SIGNATURE-----"
    )
    assert body_of(read("a.eml", bytes(mail(clear)))) == "Due:\n-5.00"
    sealed = bytes(mail("-----BEGIN PGP MESSAGE-----\n\nAAAA\n-----END PGP MESSAGE-----"))
    assert "encrypted" in read("a.eml", sealed).failure.message


def outlook(values):
    return compound_file(properties(values, header_bytes=32))


def test_an_outlook_message_reads_like_a_mail(reader):
    forwarded = properties({0x1A: "IPM.Note", 0x37: "Earlier", 0x1000: "Grüße"}, header_bytes=24)
    content = outlook(
        {
            **{0x37: "Réunion", 0xC1A: "Zoë", 0xC1F: "/O=EXCHANGE", 0x5D01: "zoe@example.com"},
            **{0x39: 134_223_624_000_000_000, 0x1000: "See HTML", 0x3FDE: 1251},
            0x1013: "<p>Итого: 9.50".encode("cp1251"),
            "__recip_version1.0_#00000000": properties({0x3001: "Bo", 0x3003: "bo@example.com"}),
            "__recip_version1.0_#00000001": properties({0x3001: "Al", 0xC15: 2}),
            "__attach_version1.0_#00000000": properties(
                {0x3707: "Büro.pdf", 0x3701: pdf(placed("Hi"))}
            ),
            "__attach_version1.0_#00000001": properties({"__substg1.0_3701000D": forwarded}),
        }
    )
    assert [(each.source, each.text) for each in reader.read_bytes(content, "m")] == [
        (
            "m",
            "From: Zoë <zoe@example.com>\nTo: Bo <bo@example.com>\nCc: Al\n"
            "Date: Mon, 04 May 2026 10:00:00 +0000\nSubject: Réunion\n"
            "Attachments: Büro.pdf, message.eml\n\nИтого: 9.50",
        ),
        ("m!Büro.pdf", "Hi"),
        ("m!message.eml", "Subject: Earlier\n\nGrüße"),
    ]


@pytest.mark.parametrize(
    "values",
    [
        {0x1009: compressed_rtf.compress(rb"{\rtf1\ansi Due: 5 \'80}")},
        {0x3FFD: 1252, "__substg1.0_1000001E": "Due: 5 €\0".encode("cp1252")},
        {
            0x1A: "IPM.Note.SMIME",
            "__attach_version1.0_#00000000": properties({0x3701: signed(bytes(mail("Due: 5 €")))}),
        },
    ],
    ids=["rtf", "code page", "signed"],
)
def test_an_outlook_body_is_found_in_each_of_its_forms(read, values):
    assert read("a.msg", outlook({0x37: "Bill", **values})).text == "Subject: Bill\n\nDue: 5 €"


def test_each_file_of_an_archive_is_a_document(reader):
    files = {
        "may/b.xlsx": workbook(Sheet=[["Cod", 9]]),
        "a.pdf": pdf(placed("Hi")),
        "more.zip": zipped({"c.txt": "inner"}),
        "noise.bin": bytes(range(256)),
        **dict.fromkeys(["__MACOSX/._a.pdf", "may/.DS_Store", "may/"], ""),
    }
    whole, *members = reader.read_bytes(zipped(files), "z")
    assert [(each.source, each.text) for each in members if not each.is_collection] == [
        ("z!a.pdf", "Hi"),
        ("z!may/b.xlsx", "Cod | 9"),
        ("z!more.zip!c.txt", "inner"),
        ("z!noise.bin", ""),
    ]
    assert whole.text.split("\n\f\n") == [
        "File: a.pdf\nHi",
        "File: may/b.xlsx\nCod | 9",
        "File: more.zip!c.txt\ninner",
    ]
    assert whole.notes[0].message.startswith("noise.bin was not read.")


def test_a_locked_or_damaged_member_fails_alone(reader):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in ("a.txt", "b.txt", "c.txt"):
            archive.writestr(name, f"text of {name}")
        archive.getinfo("a.txt").flag_bits |= 1
    _, locked, damaged, sound = reader.read_bytes(file.getvalue().replace(b"of b", b"of x"), "z")
    assert "password" in locked.failure.message
    assert "cannot be unpacked" in damaged.failure.message
    assert sound.text == "text of c.txt"


def test_an_archive_that_unpacks_too_far_is_refused_unread(read):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "x")
        archive.getinfo("a.txt").file_size = 600 << 20
    assert read("a.zip", file.getvalue()).failure.kind == "too-long"


def test_nested_archives_share_one_limit(reader, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_MB", 1)
    inner = zipped({"a.txt": "word " * 60_000})
    members = reader.read_bytes(zipped({f"{n}.zip": inner for n in range(4)}), "z")
    assert not members[2].failure
    assert members[-1].failure.kind == "too-long"


def test_a_plain_part_that_holds_the_same_html_is_passed_over(read):
    message = mail("<p>Paid 18.40</p>")
    message.add_alternative("<p>Paid 18.40</p>", subtype="html")
    assert read("a.eml", message.as_bytes()).text.endswith("\n\nPaid 18.40")


def test_a_space_after_the_transfer_encoding_does_not_leave_the_body_encoded(read):
    text = "Subject: Bill\nContent-Transfer-Encoding: BASE64 \n\nUGFpZCAxOC40MA==\n"
    assert read("a.eml", text).text == "Subject: Bill\n\nPaid 18.40"


def test_a_signed_text_with_no_headers_keeps_its_first_line(read):
    raw = b"Subject: Bill\n" + sealed_part(signed(b"Note: it comes to 96.00.\n"))
    assert body_of(read("m.eml", raw)) == "Note: it comes to 96.00."
