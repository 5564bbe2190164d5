import os

import pytest

from structgen.batch.inputs.walk import check_exist, walk
from structgen.errors import InputError
from tests.batch.scripted import put


def found(*paths, globs=()):
    return list(walk(list(map(str, paths)), globs, lambda path: False))


def names(*paths, globs=()):
    return [file.name for file in found(*paths, globs=globs)]


def touch(folder, *files):
    put(folder, dict.fromkeys(files, "text"))


def test_files_come_in_order_of_path_relative_to_the_folder(folder):
    files = ["B.txt", "a-b.txt", "a.txt", "a/z/1.txt", "a0.txt", "é.txt"]
    touch(folder, *reversed(files))
    assert names(folder) == files == sorted(files)


def test_hidden_files_and_folders_are_skipped_unless_named(folder):
    touch(folder, ".secret", ".git/config", "~$open.docx", "Thumbs.db", "__MACOSX/a", "a.txt")
    assert names(folder) == ["a.txt"]
    assert names(folder / ".secret") == [".secret"]


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        (["*.pdf"], ["2026/may/c.pdf", "2026/x.PDF", "a.pdf"]),
        (["2026/*"], ["2026/x.PDF"]),
        (["2026/**"], ["2026/may/c.pdf", "2026/x.PDF"]),
        (["**/may/*.pdf"], ["2026/may/c.pdf"]),
        (["./*.pdf", "*.txt"], ["a.pdf", "b.txt"]),
    ],
)
def test_a_glob_matches_a_name_at_any_depth_or_a_path_from_the_top(folder, globs, expected):
    touch(folder, "a.pdf", "b.txt", "2026/x.PDF", "2026/may/c.pdf")
    assert names(folder, globs=globs) == expected


def test_names_grow_only_where_they_would_collide(folder):
    touch(folder, "x/in/a.txt", "y/in/a.txt", "z/b.txt")
    assert names(folder / "z", folder / "x/in") == ["a.txt", "b.txt"]
    assert names(folder / "y/in", folder / "x/in") == ["x/in/a.txt", "y/in/a.txt"]
    assert names(folder / "x/in/a.txt", folder / "y/in") == ["x/in/a.txt", "y/in/a.txt"]


def test_a_file_called_stdin_is_told_from_standard_input(folder):
    touch(folder, "stdin")
    assert names("-", folder) == ["in/stdin", "stdin"]


def test_what_is_given_twice_comes_once(folder):
    touch(folder, "a.txt", "sub/b.txt")
    files = found(folder, f"{folder}/.", folder / "a.txt", folder / "sub")
    assert sorted(file.path.name for file in files) == ["a.txt", "b.txt"]


def test_links_are_followed_and_each_folder_is_entered_once(folder, tmp_path):
    touch(tmp_path, "elsewhere/a.txt")
    (folder / "first").symlink_to(tmp_path / "elsewhere")
    (folder / "second").symlink_to(tmp_path / "elsewhere")
    assert names(folder) == ["first/a.txt"]


def test_loops_dead_links_and_pipes_are_problems_and_the_walk_goes_on(folder, tmp_path):
    touch(folder, "sub/z.txt")
    (folder / "itself").symlink_to("itself")
    (folder / "sub/up").symlink_to(folder)
    (folder / "sub/above").symlink_to(tmp_path)
    (folder / "dead").symlink_to("nowhere")
    os.mkfifo(folder / "pipe")
    problems = {file.name: file.problem for file in found(folder)}
    assert problems.pop("sub/z.txt") is None
    assert "does not exist" in problems.pop("dead")
    assert "pipe" in problems.pop("pipe")
    assert {name for name, problem in problems.items() if "loop" in problem} == {
        "itself",
        "sub/up",
        "sub/above",
    }


def test_a_name_that_is_not_utf8_is_spelled_out(folder):
    try:
        touch(folder, os.fsdecode(b"caf\xe9.txt"))
    except OSError:  # macOS refuses such a name, so there is nothing to spell.
        return
    assert names(folder) == ["caf\\xe9.txt"]


def test_a_quoted_pattern_in_place_of_a_path_points_to_glob(folder):
    with pytest.raises(InputError, match="`glob`"):
        check_exist([f"{folder}/*.pdf"])
