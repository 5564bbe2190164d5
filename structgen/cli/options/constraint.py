"""The options that name a constraint."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from structgen import bundled
from structgen.cli.display import console
from structgen.errors import ConstraintError, InputError, UsageError
from structgen.text.decoding import read_text

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint


def _option(name: str, text: str, **details: Any) -> Any:
    return typer.Option(name, help=text, rich_help_panel="Constraint", **details)


def _tools_option(name: str, text: str, **details: Any) -> Any:
    return typer.Option(name, help=text, rich_help_panel="Tools", **details)


@dataclass(frozen=True)
class ConstraintOptions:
    schema: Annotated[
        str | None,
        _option(
            "--schema",
            "A JSON Schema: a JSON or YAML file, FILE#/POINTER, inline JSON, a bundled name, "
            "module:Class, or the shorthand 'name, age int'.",
            metavar="SCHEMA",
        ),
    ] = None
    regex: Annotated[str | None, _option("--regex", "A pattern, matched in full.")] = None
    choice: Annotated[list[str] | None, _option("--choice", "An allowed answer; repeat it.")] = None
    choices: Annotated[
        Path | None,
        _option(
            "--choices", "Allowed answers, one a line; or YAML with descriptions.", metavar="FILE"
        ),
    ] = None
    grammar: Annotated[
        str | None, _option("--grammar", "A GBNF file, or a bundled name.", metavar="GBNF")
    ] = None
    tools: Annotated[
        Path | None,
        _tools_option("--tools", "An OpenAI tool list, or MCP's tools/list.", metavar="FILE"),
    ] = None
    tool_choice: Annotated[
        str | None,
        _tools_option("--tool-choice", "auto (default), required, none or a name.", metavar="NAME"),
    ] = None
    allow_tool: Annotated[
        list[str] | None,
        _tools_option(
            "--allow-tool", "Allow only tools with such a name; repeat it.", metavar="GLOB"
        ),
    ] = None
    tool_format: Annotated[
        str | None,
        _tools_option(
            "--tool-format",
            "Print OpenAI's message (default), or MCP's calls.",
            metavar="openai|mcp",
        ),
    ] = None
    max_calls: Annotated[
        int | None,
        _tools_option("--max-calls", "The most calls in an answer; 8 by default.", min=1, max=256),
    ] = None
    many: Annotated[bool, _option("--many", "Ask for a list of values of the schema.")] = False
    faithful: Annotated[
        bool, _option("--faithful", "Admit every valid value, undeclared keys included.")
    ] = False
    strict: Annotated[
        bool, _option("--strict", "Refuse a keyword that the grammar cannot hold.")
    ] = False
    must_say: Annotated[
        list[str] | None, _option("--must-say", "A phrase that the text must hold; repeat it.")
    ] = None
    never_say: Annotated[
        list[str] | None, _option("--never-say", "A phrase that the text may not hold; repeat it.")
    ] = None
    max_words: Annotated[
        int | None, _option("--max-words", "The most words in the text.", min=1)
    ] = None
    task: Annotated[
        Path | None,
        _option(
            "--task", "YAML with a constraint and options by their long names.", metavar="FILE"
        ),
    ] = None
    schema_is_shared: Annotated[bool, typer.Option(hidden=True)] = False
    """Set for a schema that a task file names, which may not import code."""
    choice_descriptions: Annotated[list[str] | None, typer.Option(hidden=True)] = None
    """One for each `choice`, where a task file describes them."""

    def build(self) -> "Constraint | None":
        """Compile the constraint that the options name, or return None for free text."""
        self._check_combination()
        constraint = self._compile()
        if self.strict and constraint and constraint.unenforced:
            unheld = constraint.unenforced.items()
            found = "".join(f"\n  {at or 'the pattern'}: {why}" for at, why in unheld)
            raise ConstraintError(
                f"The grammar cannot hold all of the constraint:{found}",
                hint="Without --strict, the rest is checked once the answer is written.",
            )
        return constraint

    def require(self) -> "Constraint":
        constraint = self.build()
        if constraint is None:
            raise UsageError(
                "This command needs a constraint.",
                hint="Give --schema, --regex, --choice, --choices, --grammar or --tools.",
            )
        return constraint

    @property
    def files(self) -> list[Path]:
        """The files that the constraint is read from, which no output may replace."""
        from structgen.constraints.sources.argument import split_pointer

        schema_file = self.schema and split_pointer(self.schema)[0]
        named = (self.schema, schema_file, self.choices, self.grammar, self.tools, self.task)
        return [Path(name) for name in named if name and os.path.isfile(name)]  # noqa: PTH113

    @property
    def _has_word_rules(self) -> bool:
        return bool(self.must_say or self.never_say or self.max_words)

    @property
    def _tool_settings(self) -> dict[str, Any]:
        settings = {
            "choice": self.tool_choice,
            "allow": self.allow_tool,
            "format": self.tool_format,
            "max_calls": self.max_calls,
        }
        return {name: value for name, value in settings.items() if value not in (None, [], ())}

    def _check_combination(self) -> None:
        kinds = ("schema", "regex", "choice", "choices", "grammar", "tools")
        given = [f"--{kind}" for kind in kinds if getattr(self, kind) not in (None, [])]
        if len(given) > 1:
            raise UsageError(f"{' and '.join(given)} cannot be used together.", hint="Give one.")
        if self._tool_settings and self.tools is None:
            raise UsageError(
                "--tool-choice, --allow-tool, --tool-format and --max-calls need --tools."
            )
        if self.many and self.schema is None:
            raise UsageError("--many needs --schema.")
        if self._has_word_rules and given not in ([], ["--regex"]):
            raise UsageError(
                f"--must-say, --never-say and --max-words do not go with {given[0]}.",
                hint="In a schema, put x-must-say or x-never-say on a string field.",
            )

    def _compile(self) -> "Constraint | None":
        from structgen.constraints.constraint import Constraint

        if self._has_word_rules:
            must, never = self.must_say or (), self.never_say or ()
            return Constraint.from_words(must, never, self.max_words, pattern=self.regex)
        if self.schema is not None:
            return self._from_schema(self.schema)
        if self.tools is not None:
            return self._from_tools(self.tools)
        if self.regex is not None:
            return Constraint.from_regex(self.regex)
        if self.choices:
            return self._from_choices(self.choices)
        if self.choice:
            descriptions = self.choice_descriptions or [""] * len(self.choice)
            return Constraint.from_choices(dict(zip(self.choice, descriptions, strict=True)))
        if self.grammar is not None:
            return Constraint.from_gbnf(_read_grammar(self.grammar))
        return None

    def _from_schema(self, argument: str) -> "Constraint":
        from structgen.constraints.constraint import Constraint
        from structgen.constraints.sources import list_of, load_schema

        loaded = load_schema(argument, allow_code=not self.schema_is_shared)
        if loaded.model_class:
            return Constraint.from_model(loaded.model_class, many=self.many, faithful=self.faithful)
        schema = list_of(loaded.schema) if self.many else loaded.schema
        constraint = Constraint.from_schema(schema, faithful=self.faithful, base=loaded.base)
        for warning in (*loaded.warnings, *constraint.warnings):
            console.notice(warning)
        return constraint

    def _from_choices(self, path: Path) -> "Constraint":
        from structgen.constraints.constraint import Constraint
        from structgen.constraints.sources.choices import load_choices

        choices, warnings = load_choices(path)
        for warning in warnings:
            console.notice(warning)
        return Constraint.from_choices(choices)

    def _from_tools(self, path: Path) -> "Constraint":
        from structgen.constraints.constraint import Constraint
        from structgen.validation.files import read_data

        constraint = Constraint.from_tools(
            read_data(path, what="tools file"),
            **self._tool_settings,
            faithful=self.faithful,
            base=path.absolute(),
        )
        for warning in constraint.warnings:
            console.notice(warning)
        return constraint


def _read_grammar(name: str) -> str:
    path = Path(name) if os.path.isfile(name) else bundled.find("grammars", name)  # noqa: PTH113
    if path is None:
        raise ConstraintError(
            f"{name!r} is neither a GBNF file nor a bundled grammar.",
            hint=f"The bundled ones are {', '.join(bundled.names('grammars'))}.",
        )
    return _read(path, "grammar file")


def _read(path: Path, what: str) -> str:
    try:
        return read_text(path, what=what)
    except InputError as error:
        raise ConstraintError(error.message, hint=error.hint) from error
