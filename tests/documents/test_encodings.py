import pytest

from structgen.documents.reader import DocumentReader

NAME = "Müller GmbH, Straße 5"
FILES = {
    "a.txt": NAME,
    "a.csv": f"id;name\n1;{NAME}\n",
    "a.html": f"<html><p>{NAME}</p>",
    "a.eml": f"From: a@example.com\nSubject: Order\n\n{NAME}",
}


@pytest.mark.parametrize("name", FILES)
def test_a_guessed_encoding_is_named_in_a_note(read, name):
    document = read(name, FILES[name].encode("cp1252"))
    [note] = document.notes
    assert NAME in document.text and note.kind == "encoding" and "cp1252" in note.message


def test_a_declared_encoding_needs_no_note(read):
    document = read("a.html", f"<meta charset=cp850><p>{NAME}</p>".encode("cp850"))
    assert (document.text, document.notes) == (NAME, ())


def test_the_given_encoding_reads_files_rows_and_lines_with_no_note(save):
    paths = [save(name, text.encode("mac_roman")) for name, text in FILES.items()]
    with DocumentReader(encoding="mac_roman") as reader:
        documents = [reader.read(path, path.name)[0] for path in paths]
        documents += [*reader.lines(paths[0], "a"), *reader.rows(paths[1], "a", ["name"])]
    assert [(NAME in d.text, d.notes) for d in documents] == [(True, ())] * 6


def test_only_the_rows_that_a_guess_can_change_get_its_note(rows):
    plain, accented = rows("t.csv", f"id;name\n1;Acme\n2;{NAME}\n".encode("cp1252"), "name")
    assert (plain.notes, [note.kind for note in accented.notes]) == ((), ["encoding"])
