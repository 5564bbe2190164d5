import json

from hypothesis import given
from hypothesis import strategies as st

from structgen.text.json_spans import value_spans

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"\\{[,:] é', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a"/:', max_size=2), inner),
    max_leaves=8,
)


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, step))
    else:
        yield path, value


@given(VALUES, st.sampled_from([None, 2]))
def test_each_leaf_is_found_at_its_path_in_the_text_and_in_every_start_of_it(value, indent):
    text = json.dumps(value, indent=indent)
    found = list(value_spans(text))
    assert [(place.path, place.value(text)) for place in found] == list(leaves(value))
    for end in range(len(text)):
        paths = [place.path for place in value_spans(text[:end])]
        assert paths == [place.path for place in found[: len(paths)]]


def test_an_unfinished_string_is_open():
    *_, last = value_spans('{"a/b": [1, "x\\"')
    assert (last.pointer, last.is_open_string) == ("/a~1b/1", True)
