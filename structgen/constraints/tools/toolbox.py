"""The tools that the model is shown, and which of them it may call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.compiler.jsonschema.sketch import sketch
from structgen.constraints.tools.calls import turn_of
from structgen.constraints.tools.definitions import Tool, answer_schema
from structgen.errors import ConstraintError, InvalidAnswerError, option
from structgen.text.exact_json import Json
from structgen.validation import Validator

_MODES = ("auto", "required", "none")
_FORMATS = ("openai", "mcp")
_HOW_TO_ANSWER = (
    "Call only the tools that the request needs, with values from the request: "
    '{"calls": [{"name": "…", "arguments": {…}}]}\n'
    'To speak to the user instead: {"reply": "…"}'
)


@dataclass(frozen=True)
class Toolbox:
    """The tools and the settings for calling them. Raises ConstraintError if these conflict."""

    tools: tuple[Tool, ...]
    choice: str
    allow: tuple[str, ...]
    format: str
    max_calls: int
    base: Path | None

    def __post_init__(self) -> None:
        names = [tool.name for tool in self.tools]
        choice, allow = option("choice", "--tool-choice"), option("allow", "--allow-tool")
        if self.format not in _FORMATS:
            name = option("format", "--tool-format")
            raise ConstraintError(f"{name} takes openai or mcp, not {self.format!r}.")
        if self.max_calls < 1:
            raise ConstraintError(f"{option('max_calls')} must be at least 1.")
        if self.choice not in (*_MODES, *names):
            raise ConstraintError(
                f"{choice} takes auto, required, none or a tool's name, not {self.choice!r}.",
                hint=_suggestion(self.choice, names, _MODES),
            )
        for pattern in self.allow:
            if not any(_matches(name, pattern) for name in names):
                raise ConstraintError(
                    f"{allow} {pattern} matches no tool.", hint=_suggestion(pattern, names)
                )
        if not self.allowed and self.choice != "none":
            raise ConstraintError(
                f"{choice} asks for {self.choice}, which {allow} leaves out.",
                hint="Allow it too, or choose another.",
            )

    @cached_property
    def allowed(self) -> dict[str, Tool]:
        """The tools that may be called, by name."""
        return {
            tool.name: tool
            for tool in self.tools
            if self.choice != "none" and self.choice in (*_MODES, tool.name)
            if not self.allow or any(_matches(tool.name, pattern) for pattern in self.allow)
        }

    @cached_property
    def briefing(self) -> str:
        """The prompt's description of the tools. No setting alters it, so it can be cached."""
        entries = (self._entry(tool) for tool in self.tools)
        return "\n\n".join(["You have these tools.", *entries, _HOW_TO_ANSWER])

    def schema(self) -> Json:
        """Return the schema of what the model writes. MCP has no replies, so there it is empty."""
        reply = {"const": ""} if self.format == "mcp" else {"type": "string", "minLength": 1}
        tools = list(self.allowed.values())
        return answer_schema(tools, self._most_calls, reply if self._may_reply else None)

    def problems(self, answer: Json) -> Iterator[str]:
        """Yield what is wrong with an answer, checking arguments by their own tool's schema."""
        try:
            turn = turn_of(answer)
        except ValueError as error:
            yield f"The answer cannot be read: {error}"
            return
        if not turn.calls and not self._may_reply:
            yield "The answer must call a tool"
        if len(turn.calls) > self._most_calls:
            yield f"The answer has {len(turn.calls)} calls, and may have {self._most_calls}"
        for number, (name, arguments) in enumerate(turn.calls, 1):
            if name not in self.allowed:
                others = ", ".join(self.allowed) or "none"
                yield f"Call {number} is to {name!r}, and the tools allowed are: {others}"
                continue
            for found in Validator(self.allowed[name].parameters, self.base).problems(arguments):
                subject = found.pointer or "the object"
                yield f"In call {number}, to {name}, {subject} {found.message}"

    def delivered(self, answer: Json, position: int) -> Json:
        """Convert what the model wrote to an OpenAI message or a list of MCP calls."""
        turn = turn_of(answer)
        return turn.for_mcp() if self.format == "mcp" else turn.for_openai(position)

    def delivered_schema(self) -> Json:
        """Return a schema of delivered answers, detailed enough to give a table its columns."""
        text = {"type": "string"}
        call = {"properties": {"name": text, "arguments": {"type": "object"}}}
        if self.format == "mcp":
            return {"type": "array", "items": call}
        calls = {
            "type": "array",
            "items": {"properties": {"id": text, "type": text, "function": call}},
        }
        return {"properties": {"role": text, "content": text, "tool_calls": calls}}

    def check_example(self, gold: Json) -> None:
        """Raise InvalidAnswerError for a bad example. An example may call any tool in the list."""
        for problem in replace(self, choice="auto", allow=()).problems(gold):
            raise InvalidAnswerError(f"{problem}.")

    def options(self) -> dict[str, Json]:
        """Return the arguments of `Constraint.from_tools` that make this toolbox, except `base`."""
        return {
            "tools": [vars(tool) for tool in self.tools],
            "choice": self.choice,
            "allow": list(self.allow),
            "format": self.format,
            "max_calls": self.max_calls,
        }

    @property
    def _may_reply(self) -> bool:
        return self.choice in ("auto", "none")

    @property
    def _most_calls(self) -> int:
        """The most calls in one answer. Naming a tool asks for one call, as it does with OpenAI."""
        return self.max_calls if self.choice in _MODES else 1

    def _entry(self, tool: Tool) -> str:
        heading = ": ".join(filter(None, [tool.name, " ".join(tool.description.split())]))
        return f"{heading}\nIt takes {sketch(Expectation.of(tool.parameters, self.base))}"


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _suggestion(given: str, names: Sequence[str], others: Sequence[str] = ()) -> str:
    near = get_close_matches(given, [*names, *others], 1)
    return f"Did you mean {near[0]}?" if near else f"The tools are {', '.join(names)}."
