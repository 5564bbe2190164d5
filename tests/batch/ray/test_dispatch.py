import random

import pytest

from structgen.batch.ray.dispatch import Dispatch, Order
from structgen.batch.ray.shares import Shares, Wishes, divide
from structgen.errors import ModelError


@pytest.mark.parametrize("seed", range(20))
def test_only_the_orders_that_kill_workers_are_given_up_and_each_comes_once(seed):
    chance, dispatch, outcomes = random.Random(seed), Dispatch(), []
    deadly = set(chance.sample(range(60), 3))
    dispatch.add(Order(number, b"") for number in range(60))
    hands = [{} for _ in range(chance.randint(1, 4))]
    for _ in range(2000):
        hand = chance.choice(hands)
        dispatch.take(hand, 6, 0)
        assert len(hand) <= 6
        number = chance.choice([*hand, None])
        if number in deadly:
            dispatch.give_back(hand, has_died=True)
        elif number is not None:
            dispatch.finish(hand, [(number, b"answer")])
        outcomes += dispatch.collect(0)
    assert sorted(outcomes) == [(n, None if n in deadly else b"answer") for n in range(60)]


def test_a_worker_that_fails_without_dying_counts_against_no_order():
    dispatch, hand = Dispatch(), {}
    dispatch.add(Order(number, b"") for number in range(3))
    for _ in range(9):
        assert [order.number for order in dispatch.take(hand, 2, 0)] == [0, 1]
        dispatch.give_back(hand, has_died=False)
    assert dispatch.collect(0) == []


HEAD, BIG, CARDS = {"memory": 1}, {"CPU": 64}, {"CPU": 16, "GPU": 4}


@pytest.mark.parametrize(
    ("nodes", "wishes", "expected"),
    [
        ([{"CPU": 2}], Wishes(), Shares(1, 2, 0, 15)),
        ([{"CPU": 12}], Wishes(), Shares(2, 6, 0, 15)),
        ([{"CPU": 2}], Wishes(workers=2, parallel=4), Shares(2, 1, 0, 5)),
        ([HEAD, BIG, BIG], Wishes(), Shares(16, 8, 0, 15)),
        ([BIG, {"CPU": 10}], Wishes(threads=16), Shares(4, 16, 0, 15)),
        ([BIG, CARDS, CARDS], Wishes(), Shares(8, 4, 1, 80)),
        ([BIG, CARDS], Wishes(use_gpus=False), Shares(10, 8, 0, 15)),
        ([HEAD], Wishes(workers=30), Shares(30, 8, 0, 15)),
    ],
)
def test_a_worker_gets_a_gpu_or_a_share_of_one_nodes_cpus(nodes, wishes, expected):
    assert divide(nodes, wishes) == expected


def test_a_cluster_with_no_room_says_what_to_change():
    with pytest.raises(ModelError, match=r"99 CPUs.*--threads"):
        divide([BIG], Wishes(threads=99))
