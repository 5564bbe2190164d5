"""The patterns of one schema, which share its allowance of work."""

from structgen.compiler.automata.language import Language
from structgen.compiler.automata.regex import CompiledRegex, compile_regex
from structgen.compiler.automata.regex_parser import parse_regex
from structgen.compiler.jsonschema.limits import SPENT, Work
from structgen.errors import ConstraintError


class Patterns:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._compiled: dict[str, CompiledRegex] = {}

    def searched(self, pattern: str, at: str) -> CompiledRegex:
        """The texts that hold a match."""
        if pattern not in self._compiled:
            self._work.spend(len(pattern))
            try:
                self._compiled[pattern] = self._compile(pattern)
            except ConstraintError as error:
                raise ConstraintError(f"At {at}: {error.message}", hint=error.hint) from None
        return self._compiled[pattern]

    def _compile(self, pattern: str) -> CompiledRegex:
        if self._work.patterns.is_spent:
            parse_regex(pattern)
            return CompiledRegex(Language.anything(), SPENT)
        with self._work.patterns.running():
            compiled = compile_regex(pattern, search=True)
            # Builds any automaton that writing will need, while later patterns can be given up.
            compiled.language.is_ambiguous()
        return compiled
