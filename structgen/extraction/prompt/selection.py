"""Choosing the most useful examples, where there are more than the model's context can hold."""

import heapq
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from structgen.engine.protocol import Engine
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.task import Example, Task
from structgen.text.exact_json import dumps
from structgen.text.json_values import leaves

_log = logging.getLogger("structgen")

_TOO_MUCH, _ENOUGH = 0.75, 0.5  # Of the context. The rest is for a document and its answer.
_MOST_CHARACTERS_A_TOKEN = 32


def with_fitting_examples(task: Task, engine: Engine) -> Task:
    """Return the task with as many of its most useful examples as leave room for a document."""
    examples, limit = task.examples, engine.context_limit

    def fit(chosen: Sequence[Example], share: float) -> bool:
        if sum(len(each.text) for each in chosen) > _MOST_CHARACTERS_A_TOKEN * limit:
            return False
        prompt = PromptBuilder(replace(task, examples=chosen, require=())).asking("")
        return engine.count_tokens(prompt) <= share * limit

    if len(examples) < 2 or fit(examples, _TOO_MUCH):
        return task
    order = list(most_useful_first(examples))
    low, high = 1, len(order)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (
            (middle, high)
            if fit([examples[at] for at in order[:middle]], _ENOUGH)
            else (low, middle)
        )
    _log.warning(
        "The %s examples do not fit a context of %s tokens, so the model is shown the %s that "
        "cover the most fields and labels. `structgen learn` can use them all.",
        *(f"{number:,}" for number in (len(examples), limit, low)),
    )
    # The most useful stand last, nearest to the document.
    return replace(task, examples=tuple(examples[at] for at in reversed(order[:low])))


def most_useful_first(examples: Sequence[Example]) -> Iterator[int]:
    """Yield the examples' indices by what each adds to those before it, for its length.

    An example adds its fields, its labels and its words. Each is worth as much as it is common
    among all the examples, and a quarter as much with every example that has shown it already.
    """
    features = [set(_features(each)) for each in examples]
    counts = Counter(feature for found in features for feature in found)
    shown: Counter[tuple[str, str]] = Counter()

    def worth(at: int) -> float:
        sums = Counter[str]()
        for feature in features[at]:
            sums[feature[0]] += (counts[feature] - 0.9) ** 0.5 / 4 ** min(shown[feature], 20)
        words = sum(kind == "word" for kind, _ in features[at])
        return float(
            (sums["answer"] + sums["word"] / (words + 8)) / (len(examples[at].text) + 40) ** 0.5
        )

    # An example's worth only falls, so the best is the first that is still best when renewed.
    queue = [(-worth(at), at) for at in range(len(examples))]
    heapq.heapify(queue)
    while queue:
        _, at = heapq.heappop(queue)
        if queue and (renewed := (-worth(at), at)) > queue[0]:
            heapq.heappush(queue, renewed)
        else:
            shown.update(features[at])
            yield at


def _features(example: Example) -> Iterator[tuple[str, str]]:
    text = example.text.casefold()
    yield from (("word", word) for word in re.findall(r"\w+", text))
    for path, value in leaves(example.gold):
        field = ".".join(step for step in path if isinstance(step, str))
        is_label = not path or (not isinstance(value, int) and str(value).casefold() not in text)
        yield "answer", field
        if is_label or isinstance(value, bool):
            yield "answer", f"{field}={dumps(value)}"
