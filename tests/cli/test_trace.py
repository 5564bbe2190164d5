import re

import pytest

ROW = re.compile(
    r"(\d+)? +(['\"].*['\"]|\(end\)) +(\S+) +(allowed|masked) +(\S+) *([\d.]*) *(taken)?"
)


def test_each_step_shows_what_was_masked_taken_and_forced(cli, tiny):
    arguments = ("--raw", "--regex", " [0-9]{2} and no more", "The capital of France is")
    result = cli("-m", tiny, "--trace", *arguments)
    assert re.fullmatch(" [0-9]{2} and no more\n", result.stdout)
    rows = [found.groups() for found in ROW.finditer(result.stderr)]
    assert ("' Paris'", "masked") in [(row[1], row[3]) for row in rows]
    taken = [row for row in rows if row[6]]
    assert len(taken) == sum(row[0] is not None for row in rows) > 0
    for *_, grammar, before, after, _ in taken:
        assert grammar == "allowed"
        assert float(before) <= float(after) <= 1
    assert re.search(r"' no' +forced", result.stderr)


@pytest.mark.parametrize("options", [(), ("--rank",)])
def test_a_token_is_text_to_the_terminal(cli, hybrid, options):
    choices = ("--choice", "[bold]\x1b[2J", "--choice", "[/b]\x1b")
    result = cli("-m", hybrid, "--trace", *choices, *options, "x")
    assert result.returncode == 0
    assert "\\x1b" in result.stderr
    assert "\x1b" not in result.stderr
