"""The passes that rewrite a user's grammar so that llama.cpp can run it."""

from structgen.compiler.gbnf.passes.ambiguity import ambiguity
from structgen.compiler.gbnf.passes.factoring import factored
from structgen.compiler.gbnf.passes.left_recursion import (
    separate_operands,
    with_short_descents,
    without_empty_cycles,
)
from structgen.compiler.gbnf.passes.rewriter import Rewriter
from structgen.compiler.gbnf.quoting import quoted
from structgen.compiler.gbnf.tree import Grammar
from structgen.errors import ConstraintError

_LONGEST_QUOTE = 60


def prepare(grammar: Grammar) -> Grammar:
    """Rewrite the grammar to remove left recursion and factor shared prefixes.

    Raises ConstraintError if llama.cpp would still take exponential time over some text.
    """
    rewriter = Rewriter(without_empty_cycles(grammar))
    separate_operands(rewriter)
    prepared = with_short_descents(factored(rewriter.finished()))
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
