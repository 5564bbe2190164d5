"""A user's grammar, made safe for llama.cpp."""

from structgen.compiler.gbnf.ambiguity import ambiguity
from structgen.compiler.gbnf.draft import Draft
from structgen.compiler.gbnf.escapes import quoted
from structgen.compiler.gbnf.factoring import factored
from structgen.compiler.gbnf.loadable import advancing, with_short_descents
from structgen.compiler.gbnf.operands import separate_operands
from structgen.compiler.gbnf.tree import Grammar
from structgen.errors import ConstraintError

_LONGEST_QUOTE = 60


def prepare(grammar: Grammar) -> Grammar:
    """The same language, with no left recursion and with shared prefixes factored.

    Raises ConstraintError if llama.cpp would still take exponential time over some text.
    """
    draft = Draft(advancing(grammar))
    separate_operands(draft)
    prepared = with_short_descents(factored(draft.finished()))
    if found := ambiguity(prepared):
        more = "…" if len(found.text) > _LONGEST_QUOTE else ""
        raise ConstraintError(
            f"Rule '{found.rule}' is too ambiguous for llama.cpp, which keeps a stack for every "
            f"way to read a text: {quoted(found.text[:_LONGEST_QUOTE])}{more} needs "
            f"{found.stacks:,} stacks, and more of the same would hang it.",
            hint="Change the rule so that the next few characters decide between its options, and "
            "where each repeat ends: write what the options share once, before they part, or put "
            "a separator between repeated items.",
        )
    return prepared
