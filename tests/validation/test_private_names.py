"""The private names of jsonschema that validation relies on, for which it has an upper bound."""

from jsonschema import Draft202012Validator

SCHEMA = {"$defs": {"small": {"maximum": 3}}}


def test_a_validator_has_a_resolver_that_follows_references():
    target = Draft202012Validator(SCHEMA)._resolver.lookup("#/$defs/small")
    assert target.contents == {"maximum": 3}


def test_a_validator_can_move_to_another_subschema_with_a_given_resolver():
    resolver = Draft202012Validator(SCHEMA)._resolver
    moved = Draft202012Validator({}).evolve(schema={"$ref": "#/$defs/small"}, _resolver=resolver)
    assert moved.is_valid(3)
    assert not moved.is_valid(4)


def test_a_validator_descends_into_a_subschema_and_extends_the_path():
    [error] = Draft202012Validator({}).descend(4, {"maximum": 3}, path="count")
    assert list(error.path) == ["count"]
