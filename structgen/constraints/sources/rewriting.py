"""A copy of a schema with each of its subschemas changed."""

from collections.abc import Callable

from structgen.errors import ConstraintError
from structgen.text.exact_json import Json
from structgen.validation.drafts import HOLDS_DATA, HOLDS_MAP


def rewrite(
    schema: Json,
    change: Callable[[dict[str, Json]], Json],
    skip: Callable[[dict[str, Json]], bool] = lambda _: False,
) -> Json:
    """Innermost first. Unknown keywords are entered too, since OpenAPI keeps schemas under them."""

    def visit(node: Json) -> Json:
        if isinstance(node, list):
            return [visit(each) for each in node]
        if not isinstance(node, dict) or skip(node):
            return node
        return change({keyword: visit_keyword(keyword, held) for keyword, held in node.items()})

    def visit_keyword(keyword: str, held: Json) -> Json:
        if keyword in HOLDS_MAP and isinstance(held, dict):
            return {name: visit(each) for name, each in held.items()}
        return held if keyword in HOLDS_DATA else visit(held)

    try:
        return visit(schema)
    except RecursionError:
        raise ConstraintError("The schema is nested too deeply.") from None
