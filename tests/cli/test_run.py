import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from structgen import Constraint, Model, Task, bundled
from structgen.constraints.sources import load_schema
from structgen.engine.protocol import Sampling
from structgen.text import exact_json

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "structgen"]


@pytest.fixture
def run(cli, hybrid):
    return lambda *arguments, **options: cli("-m", hybrid, *arguments, **options)


def test_a_piped_document_gives_one_line_of_valid_json_and_nothing_else(cli, tiny):
    # Required values that are copied from the text leave nothing to write a note about.
    task = ("--schema", "площадь int, цена int", "--verbatim")
    result = cli("-m", tiny, *task, stdin=(ROOT / "examples/ad.txt").read_bytes())
    assert (result.returncode, result.stderr, result.stdout.count("\n")) == (0, "", 1)
    assert list(json.loads(result.stdout)) == ["площадь", "цена"]


def test_a_choice_is_plain_text(cli, tiny):
    result = cli("-m", tiny, "--choice", "Paris", "--choice", "Rome", "The capital of France?")
    assert result.stdout == "Paris\n"


def test_free_text_ends_before_its_stop_text_with_no_end_marker(cli, tiny):
    result = cli("-m", tiny, "--raw", "--stop", " 6", "1, 2, 3, 4,")
    assert result.stdout.strip() == "5,"


def bundled_constraints():
    schemas = (load_schema(name).schema for name in bundled.names("schemas"))
    grammars = (bundled.find("grammars", name).read_text() for name in bundled.names("grammars"))
    return [*map(Constraint.from_schema, schemas), *map(Constraint.from_gbnf, grammars)]


@pytest.mark.parametrize(("name", "seeds", "tokens"), [("hybrid", 4, 600), ("tiny", 1, 60)])
def test_hot_sampling_gives_a_valid_answer_or_a_named_failure(request, name, seeds, tokens):
    valid = 0
    with Model.load(request.getfixturevalue(name)) as model:
        for constraint in bundled_constraints():
            task = Task(
                constraint,
                "x",
                raw=True,
                sampling=Sampling(temperature=1.5, seed=0, max_tokens=tokens),
            )
            for record in model.draw(task, None, seeds):
                if record.error:
                    assert record.error.kind in ("cut-off", "loop")
                else:
                    constraint.parse(
                        exact_json.dumps(record.value) if constraint.is_json else record.value
                    )
                    valid += 1
    assert valid >= seeds


@pytest.mark.parametrize(
    ("options", "kind", "code", "figures"),
    [
        (["--regex", "[ab]{50}", "--max-tokens", 9], "cut-off", 5, "at 9 tokens"),
        (["--regex", "[ab]{99}", "--ctx-size", 64, "--raw"], "cut-off", 5, "context of 64"),
        (["--regex", "(ab)+", "--logit-bias", "a=99"], "loop", 5, "repeated 'ab'"),
        (["--regex", "[a-z]{1900}", "--timeout", 0.001], "timeout", 5, "in 0.001 s"),
        (["--schema", "a, b", "--ctx-size", 32], "too-long", 4, "context of 32. Use --split"),
        (["--regex", "a;b", "--stop", ";"], "invalid", 5, "must match"),
    ],
)
def test_each_way_to_fail_is_its_own_error_with_its_figures(run, options, kind, code, figures):
    result = run(*options, "--details", "x")
    assert (result.returncode, json.loads(result.stdout)["error"]["kind"]) == (code, kind)
    assert figures in result.stderr


def test_a_failure_prints_nothing_and_leaves_the_output_alone(run, tmp_path):
    output = tmp_path / "answer.json"
    output.write_text("earlier")
    result = run("--schema", "a, b", "--max-tokens", 3, "-o", output, "x")
    assert (result.returncode, result.stdout, output.read_text()) == (5, "", "earlier")
    assert run("--schema", "ok bool", "--pretty", "-o", output, "x").stdout == ""
    assert output.read_text().startswith('{\n  "ok": ')


@pytest.mark.parametrize(
    ("arguments", "code", "advice"),
    [
        (["bacth", "x"], 2, "Did you mean `structgen batch`"),
        (["list"], 2, "Did you mean `structgen models list`"),
        (["-q", "--regex", "a", "grammar"], 2, "`structgen grammar …`"),
        (["--system", "text", "two", "words"], 2, "Put quotes around"),
        (["--schema", "a, b", "README.md"], 2, "--input README.md"),
        (["--schema", "a, b", "--regex", "a", "x"], 2, "cannot be used together"),
        (["--shema", "a, b", "x"], 2, "--schema"),
        (["--top-p", "2", "x"], 2, "--top-p must be"),
        (["--logit-bias", "yes", "x"], 2, "TEXT=N"),
        (["--verbatim", "x"], 2, "Give --schema"),
        (["--schema", "a, b"], 4, "no text to work on"),
        (["--input", "absent.pdf"], 4, "absent.pdf"),
        (["-o", "absent/answer.txt", "x"], 4, "Cannot write"),
        (["--model", "README.md", "x"], 3, "README.md"),
    ],
)
def test_a_wrong_call_names_the_next_step(cli, arguments, code, advice):
    result = cli(*arguments, cwd=ROOT)
    assert (result.returncode, result.stdout) == (code, "")
    assert advice in result.stderr
    assert "Traceback" not in result.stderr


def test_a_truncated_model_is_an_error_with_llama_cpps_reason(cli, hybrid, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(hybrid.read_bytes()[:-5000])
    result = cli("-m", tmp_path / "cut.gguf", "x")
    assert result.returncode == 3
    assert "cut.gguf" in result.stderr


def test_the_prompt_puts_what_documents_share_first(run, tmp_path):
    (tmp_path / "shots.jsonl").write_text('{"text": "Ann, 30", "gold": {"age": 30, "name": "Ann"}}')
    options = ["--schema", "name, age int: in years", "--examples", tmp_path / "shots.jsonl"]
    shown = run(*options, "-s", "Be exact.", "--show-prompt", "Who?", stdin="Bo, 4").stdout
    parts = ["Be exact.", "Who?", "in years", "Ann, 30", '{"name": "Ann", "age": 30}', "Bo, 4"]
    places = [shown.index(part) for part in parts]
    assert places == sorted(places)


def test_an_example_that_breaks_the_constraint_is_refused(run, tmp_path):
    (tmp_path / "shots.csv").write_text("text,gold\nfine,yes\nodd,maybe\n")
    result = run("--choice", "yes", "--choice", "no", "--examples", tmp_path / "shots.csv", "x")
    assert result.returncode == 4
    assert "line 3" in result.stderr


def test_count_draws_different_answers_and_a_seed_repeats_them(run):
    first, second = (run("--regex", "[a-z]{8}", "--count", 3, "--seed", 0, "x") for _ in range(2))
    assert first.stdout == second.stdout
    assert len(set(first.stdout.split())) == 3


def test_trace_stats_and_verbose_go_to_stderr(run):
    result = run("--regex", "[ab]-end", "--trace", "--stats", "--verbose", "x")
    assert result.stdout in ("a-end\n", "b-end\n")
    for word in ("masked", "allowed", "taken", "forced", "prompt tokens", "llama_context"):
        assert word in result.stderr


def test_what_the_grammar_cannot_hold_is_mentioned_once_or_refused(run):
    assert run("--regex", r"(a)\1", "x").stderr.count("Checked after") == 1
    assert run("--regex", r"(a)\1", "--strict", "x").returncode == 2


def start(hybrid, *arguments, **streams):
    streams = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.Popen([*COMMAND, "-m", hybrid, *arguments], **streams)


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_silent_pipe_gets_a_notice_and_a_signal_ends_quietly(hybrid, sent, code):
    with start(hybrid, "x") as process:
        assert b"--no-stdin" in process.stderr.readline()
        process.send_signal(sent)
        assert (process.wait(), process.stderr.read()) == (code, b"")


def test_a_closed_pipe_ends_quietly(hybrid):
    with start(hybrid, "--no-stdin", "--regex", "a", "x", stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")


def test_a_terminal_gets_indented_json_with_no_control_character_of_the_answers(hybrid):
    screen, terminal = pty.openpty()
    schema = json.dumps({"const": {"a": "\x9b2J"}})
    with start(hybrid, "--no-stdin", "--schema", schema, "x", stdout=terminal) as process:
        assert process.wait() == 0
    shown = os.read(screen, 4096).decode()
    os.close(screen), os.close(terminal)
    assert "\n  " in shown
    assert "\\u009b2J" in shown


@pytest.mark.parametrize("arguments", [["--help"], ["grammar", "--schema", "incident"]])
def test_commands_with_no_model_never_load_llama_cpp(cli, arguments):
    result = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0
    assert "typer" in result.stderr
    assert "llama_cpp" not in result.stderr
    assert "numpy" not in result.stderr


def test_pipes_are_utf8_whatever_the_locale(run):
    options = ["--schema", '{"type": "string", "minLength": 2}', "--verbatim"]
    result = run(*options, stdin="Привет", env={"PYTHONIOENCODING": "cp1252"})
    assert (result.returncode, result.stdout) == (0, '"Привет"\n')
