"""docs/schemas.md says what the compiler does."""

import re
import shlex
from pathlib import Path

from structgen.compiler.jsonschema.reading.reader import KEYWORDS

PAGE = (Path(__file__).parents[3] / "docs" / "schemas.md").read_text(encoding="utf-8")


def test_the_page_lists_each_keyword_once_with_its_first_draft():
    section = PAGE.partition("## Keywords")[2].partition("\n## ")[0]
    listed = [
        (name, 4 if since == "an extension" else int(since))
        for names, since in re.findall(r"^\| (`.*?`) \| (.*?) \|", section, re.MULTILINE)
        for name in re.findall("`(.*?)`", names)
    ]
    assert sorted(listed) == sorted((name, keyword.since) for name, keyword in KEYWORDS.items())


def test_each_command_on_the_page_prints_what_the_page_shows(cli, tmp_path):
    schema = tmp_path / "order.yaml"
    schema.write_text(re.search("```yaml\n(.*?)```", PAGE, re.DOTALL)[1], encoding="utf-8")
    examples = re.findall(r"```console\n\$ structgen (.*?)\n(.*?)```", PAGE, re.DOTALL)
    assert examples
    for command, shown in examples:
        done = cli(*(str(schema) if word == schema.name else word for word in shlex.split(command)))
        assert done.stdout + done.stderr == shown
