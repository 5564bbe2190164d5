"""Small random schemas and values over a few keys, texts and numbers, so that they often meet."""

import itertools
import json

KEYS = ["a", "b", "ab", "c"]
SCALARS = [None, True, False, -1, 0, 1, 2, 3, 0.5, 1.5, "", "a", "b", "ab", "ba", "abc"]
TYPES = ["object", "object", "array", "string", "number", "integer", "boolean", "null"]
PATTERNS = ["^a", "b$", "b", "^.$", "^[ab]*$"]


def random_value(rng, depth=2):
    kind = rng.random() if depth else 1
    if kind < 0.45:
        return {key: random_value(rng, depth - 1) for key in rng.sample(KEYS, rng.randint(0, 3))}
    if kind < 0.65:
        return [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return rng.choice(SCALARS)


def random_schema(rng):
    schema = _schema(rng, 3, inside=False)
    return schema if isinstance(schema, dict) else {"allOf": [schema]}


def key_orders(value):
    """The value as JSON, with its keys in every order."""
    if isinstance(value, dict):
        for keys in itertools.permutations(value):
            for texts in itertools.product(*(key_orders(value[key]) for key in keys)):
                yield "{" + ",".join(f'"{k}":{t}' for k, t in zip(keys, texts, strict=True)) + "}"
    elif isinstance(value, list):
        for texts in itertools.product(*map(key_orders, value)):
            yield "[" + ",".join(texts) + "]"
    else:
        yield json.dumps(value)


def _schema(rng, depth, inside):
    """`inside` an array or object, it may refer to the root."""
    if rng.random() < 0.08:
        return rng.random() < 0.6
    if inside and rng.random() < 0.1:
        return {"$ref": "#"}
    makers = [_limit] if not depth else [_limit, _of_object, _of_object, _of_array, _logic, _logic]
    schema = {"type": rng.choice(TYPES)} if rng.random() < 0.3 else {}
    for _ in range(rng.randint(1, 3 if depth else 1)):
        schema |= rng.choice(makers)(rng, depth - 1, inside)
    return schema


def _limit(rng, *_):
    count, number = rng.randint(0, 2), rng.choice([0, 1, 1.5, 2])
    return rng.choice(
        [
            {"type": rng.sample(TYPES[1:], 2)},
            {"const": random_value(rng, 1)},
            {"enum": rng.sample(SCALARS, 3)},
            {rng.choice(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]): number},
            {"multipleOf": rng.choice([0.5, 1, 2, 3])},
            {rng.choice(["minLength", "maxLength", "minItems", "maxItems"]): count},
            {rng.choice(["minProperties", "maxProperties"]): count},
            {"pattern": rng.choice(PATTERNS)},
            {"required": rng.sample(KEYS, rng.randint(1, 2))},
        ]
    )


def _of_object(rng, depth, inside):
    def entry():
        return _schema(rng, depth, inside=True)

    key = rng.choice(KEYS)
    return rng.choice(
        [
            lambda: {"properties": {key: entry() for key in rng.sample(KEYS, 2)}},
            lambda: {"properties": {key: entry()}, "required": [key]},
            lambda: {"properties": {key: entry()}, "additionalProperties": False},
            lambda: {"patternProperties": {rng.choice(PATTERNS): entry()}},
            lambda: {rng.choice(["additionalProperties", "unevaluatedProperties"]): entry()},
            lambda: {"propertyNames": _limit(rng)},
            lambda: {"dependentRequired": {key: rng.sample(KEYS, 2)}},
            lambda: {"dependentSchemas": {key: _schema(rng, depth, inside)}},
        ]
    )()


def _of_array(rng, depth, _):
    item = _schema(rng, depth, inside=True)
    return rng.choice(
        [
            {"items": item},
            {"unevaluatedItems": item},
            {"prefixItems": [item, _limit(rng)]},
            {"contains": item},
            {"contains": item, rng.choice(["minContains", "maxContains"]): rng.randint(0, 2)},
            {"uniqueItems": True, "items": {"enum": rng.sample(SCALARS, 3)}},
        ]
    )


def _logic(rng, depth, inside):
    keyword = rng.choice(["allOf", "anyOf", "oneOf", "oneOf", "not", "if"])
    if keyword.endswith("Of"):
        return {keyword: [_schema(rng, depth, inside) for _ in range(rng.randint(2, 3))]}
    names = (
        ["not"] if keyword == "not" else ["if", *rng.sample(["then", "else"], rng.randint(1, 2))]
    )
    return {name: _schema(rng, depth, inside) for name in names}
