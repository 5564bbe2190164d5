import os
import pty
import subprocess
import sys

from tests.support.documents import mail, pdf, picture, placed


def test_piped_text_is_exactly_the_documents_in_any_locale(cli, save):
    path = save("a.txt", "  Zoë\x1b[31m\tpaid\r\n".encode("utf-16"))
    result = cli("text", path, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (result.returncode, result.stdout, result.stderr) == (0, "  Zoë\x1b[31m\tpaid\n", "")


def test_no_control_character_reaches_a_terminal(save):
    path = save("a.txt", "red\x1b[31m\x07")
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-m", "structgen", "text", path], stdout=terminal, check=True)
    shown = os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)
    assert shown.strip() == rb"red\u001b[31m\u0007"


def test_stdin_is_read_like_a_file_and_notes_go_to_stderr(cli):
    result = cli("text", "-", "--ocr", "off", stdin=pdf(placed("Cover"), picture("Scan")))
    assert (result.returncode, result.stdout) == (0, "Cover\n")
    assert "Page 2 was not read" in result.stderr


def test_a_records_source_names_an_attachment_or_a_row(cli, save, tmp_path):
    save("m.eml", bytes(mail("Hello", attachments=[("a.txt", b"Attached")])))
    save("t.csv", "id,body\n1,First\n")
    assert "m.eml!a.txt" in cli("text", "m.eml", cwd=tmp_path).stderr
    assert cli("text", "m.eml!a.txt", cwd=tmp_path).stdout == "Attached\n"
    assert cli("text", "t.csv#2", "--column", "body", cwd=tmp_path).stdout == "First\n"


def test_a_file_that_cannot_be_read_exits_4_with_its_name(cli, save):
    result = cli("text", save("cut.pdf", b"%PDF-1.4\n"))
    assert (result.returncode, result.stdout) == (4, "")
    assert "cut.pdf: The PDF is damaged" in result.stderr
