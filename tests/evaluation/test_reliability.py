import random

import pytest

from structgen.evaluation.reliability import calibration_error, coverage, fit_scale


@pytest.mark.parametrize(("precision", "rows"), [(0.9, 29), (0.95, 59), (0.99, 299)])
def test_a_precision_is_claimed_only_with_enough_rows(precision, rows):
    assert coverage([[(0.9, True)]] * rows, precision).share == 1
    short = coverage([[(0.9, True)]] * (rows - 1), precision)
    assert (short.share, short.min_confidence, short.rows_needed) == (None, None, rows)


def test_many_values_of_few_documents_do_not_count_as_many_rows():
    assert coverage([[(0.9, True)] * 100] * 10, 0.9).share is None


def test_the_threshold_stops_short_of_the_wrong_values():
    documents = [[(0.99, True)]] * 40 + [[(0.8, True)]] * 20 + [[(0.6, False)]] * 20
    found = coverage(documents, 0.95)
    assert (found.share, found.min_confidence) == (0.75, 0.8)


def test_a_fit_makes_an_overconfident_model_honest_on_new_values():
    rng = random.Random(0)

    def values(count):
        chances = [rng.uniform(0.2, 0.98) for _ in range(count)]
        return [(p**3 / (p**3 + 0.05 * (1 - p) ** 3), rng.random() < p) for p in chances]

    scale, new = fit_scale(values(200)), values(3000)
    assert calibration_error(new) > 0.2
    assert calibration_error((scale(confidence), right) for confidence, right in new) < 0.06


def test_a_few_right_values_do_not_promise_certainty():
    assert 0.8 < fit_scale([(1.0, True)] * 5)(1.0) < 0.99


def test_a_fit_never_turns_the_order_round():
    scale = fit_scale([(0.99, False), (0.2, True)] * 20)
    assert scale(0.99) > scale(0.2)
