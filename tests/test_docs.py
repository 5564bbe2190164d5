import re
from dataclasses import fields
from pathlib import Path

import pytest

import structgen
from scripts.cli_reference import reference
from structgen.errors import FailureKind
from structgen.records import NoteKind

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}


def test_the_command_reference_is_what_help_says():
    assert (ROOT / "docs/cli.md").read_text() == reference(), "Run `make docs`."


def test_every_kind_of_note_and_of_failure_is_explained():
    page = (ROOT / "docs/running.md").read_text()
    assert [kind for kind in (*NoteKind, *FailureKind) if f"`{kind}`" not in page] == []


def test_the_python_page_has_every_public_name_and_every_option_of_a_task():
    page = (ROOT / "docs/python.md").read_text()
    options = {field.name for field in fields(structgen.Task)} - {"calibration", "specialist"}
    assert {*structgen.__all__, *options} - set(re.findall(r"\w+", page)) == set()


def test_the_python_page_runs(tiny, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec("\n".join(blocks).replace('"small"', repr(str(tiny))), {})
    assert capsys.readouterr().out.count("'age': ") == 3


@pytest.mark.parametrize(("typed", "offered"), [("ba", "batch"), ("batch --expl", "--explode")])
def test_the_shell_completes_commands_and_options(cli, typed, offered):
    words = {"COMP_WORDS": f"structgen {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert cli(env={"_STRUCTGEN_COMPLETE": "complete_bash", **words}).stdout.split() == [offered]
