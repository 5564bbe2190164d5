"""The command line's short cuts change no value, and keep heavy imports out of a short answer."""

import subprocess
import sys

import pytest
import typer

from structgen.cli.app import build_app
from structgen.cli.startup import convert_plain_values_directly

TEXTS = [
    "",
    "a b",
    "é\n",
    "\udcff",
    "0",
    "7",
    "-1",
    "0.5",
    "1e3",
    "1_0",
    "99999",
    __file__,
    "no/file",
]


def outcome(parameter, context, value):
    try:
        converted = parameter.process_value(context, value)
    except typer.TyperException as error:
        return error.format_message()
    return converted, type(converted)


@pytest.mark.parametrize("name", ["run", "batch"])
def test_every_option_gets_the_value_or_the_error_that_typer_gives(name):
    plain, quick = (typer.main.get_command(build_app()).commands[name] for _ in range(2))
    context = typer.Context(plain)
    for theirs, ours in zip(plain.params, quick.params, strict=True):
        convert_plain_values_directly(ours)
        is_list = theirs.multiple or theirs.nargs == -1
        values = [(text,) for text in TEXTS] + [()] if is_list else TEXTS
        for value in [None, theirs.default, *values]:
            assert outcome(ours, context, value) == outcome(theirs, context, value), theirs.name


def test_a_one_word_answer_imports_nothing_that_it_does_not_use(hybrid):
    arguments = ["-m", hybrid, "--threads", "1", "--choice", "yes", "--choice", "no", "Wet?"]
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "structgen", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "llama_cpp.llama_cpp" in imported
    assert not imported & {
        *("pydantic", "rich", "referencing", "jsonschema", "llama_cpp.llama", "numpy.ma"),
        *("importlib.metadata", "structgen.compiler.jsonschema.compiler", "structgen.batch"),
        *("structgen.repair", "structgen.compiler.jsonschema.shapes", "structgen.documents.tables"),
    }
