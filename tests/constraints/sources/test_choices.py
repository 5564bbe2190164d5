import pickle

import pytest

from structgen import Constraint, ConstraintError
from structgen.constraints.sources.choices import load_choices

DESCRIBED = {"refund": "wants money back, now", "no": None}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.yaml", "refund: wants money back, now\nno:\n"),
        ("labels.yml", "- refund: wants money back, now\n- no\n"),
        ("labels.json", '{"refund": "wants money back, now", "no": null}'),
        ("labels.txt", "refund\twants money back, now\n\nno\n"),
        ("labels.tsv", "label\tdescription\nrefund\twants money back, now\nno\t\n"),
        ("labels.csv", 'Label,Description\nrefund,"wants money back, now"\nno\n'),
        ("labels.csv", "description;intent\nwants money back, now;refund\n;no\n;\n"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_may_describe_its_labels(tmp_path, name, content, encoding):
    (tmp_path / name).write_text(content, encoding=encoding, newline="\r\n")
    assert load_choices(tmp_path / name) == (DESCRIBED, ())


@pytest.mark.parametrize("name", ["labels.txt", "labels.csv", "labels.yaml"])
def test_plain_lines_are_whole_choices(tmp_path, name):
    (tmp_path / name).write_text("yes, please\n09:30\n")
    assert load_choices(tmp_path / name) == (dict.fromkeys(["yes, please", "09:30"]), ())


def test_lines_that_look_described_stay_whole_with_a_warning(tmp_path):
    (tmp_path / "labels.txt").write_text("A: yes\nB: no\n")
    choices, [warning] = load_choices(tmp_path / "labels.txt")
    assert (list(choices), "labels.yaml" in warning) == (["A: yes", "B: no"], True)


@pytest.mark.parametrize(("above", "below"), [("sep=,", ""), ("Labels,\n,", ""), ("```csv", "```")])
def test_what_stands_round_a_table_is_no_choice(tmp_path, above, below):
    (tmp_path / "labels.csv").write_text(f"{above}\nlabel,description\np1,down\n{below}\n")
    assert load_choices(tmp_path / "labels.csv") == ({"p1": "down"}, ())


def test_a_table_with_no_column_of_descriptions_gets_a_warning(tmp_path):
    (tmp_path / "labels.csv").write_text("label,meaning\np1,down\n")
    [warning] = load_choices(tmp_path / "labels.csv").warnings
    assert "named `description`" in warning


@pytest.mark.parametrize("content", ["labels: [a, b]", "- {label: a, description: b}"])
def test_another_structure_is_refused(tmp_path, content):
    (tmp_path / "labels.yaml").write_text(content)
    with pytest.raises(ConstraintError, match="label: description"):
        load_choices(tmp_path / "labels.yaml")


def test_descriptions_are_stored_and_only_they_change_the_identity():
    described, plain = Constraint.from_choices(DESCRIBED), Constraint.from_choices(list(DESCRIBED))
    assert described.gbnf == plain.gbnf
    assert described.identity != plain.identity
    assert Constraint.from_choices(dict.fromkeys(DESCRIBED)).identity == plain.identity
    for again in (Constraint.from_json(described.to_json()), pickle.loads(pickle.dumps(described))):
        assert again.identity == described.identity


@pytest.mark.parametrize("option", ["--choices", "--task"])
def test_the_model_is_told_what_the_labels_mean(cli, hybrid, tmp_path, option):
    labels = "{refund: wants money back, other: }"
    (tmp_path / "a.yaml").write_text(labels if option == "--choices" else f"choices: {labels}")
    shown = cli("-m", hybrid, option, tmp_path / "a.yaml", "--show-prompt", "Hello")
    assert "refund = wants money back" in shown.stdout
