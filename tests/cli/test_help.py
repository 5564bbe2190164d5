import pytest


@pytest.mark.parametrize(
    ("arguments", "usage"),
    [
        ([], "structgen [OPTIONS]"),
        (["models"], "structgen models [OPTIONS]"),
        (["help", "batch"], "structgen batch [OPTIONS]"),
    ],
)
def test_help_is_found_without_the_option_and_shows_flags_bare(cli, arguments, usage):
    done = cli(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    assert usage in done.stdout
    assert "<bool>" not in done.stdout
