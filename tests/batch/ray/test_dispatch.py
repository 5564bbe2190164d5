import random

import pytest

from structgen.batch.ray.connection import ResourceRequest, WorkerPlacement, place_workers
from structgen.batch.ray.dispatch import Dispatcher, WorkItem
from structgen.errors import ModelError


@pytest.mark.parametrize("seed", range(20))
def test_only_the_items_that_kill_workers_are_given_up_and_each_comes_once(seed):
    chance, dispatcher, results = random.Random(seed), Dispatcher(), []
    deadly = set(chance.sample(range(60), 3))
    dispatcher.add(WorkItem(number, b"") for number in range(60))
    workers = [{} for _ in range(chance.randint(1, 4))]
    for _ in range(2000):
        in_flight = chance.choice(workers)
        dispatcher.take(in_flight, 6, 0)
        assert len(in_flight) <= 6
        number = chance.choice([*in_flight, None])
        if number in deadly:
            dispatcher.give_back(in_flight, has_died=True)
        elif number is not None:
            dispatcher.finish(in_flight, [(number, b"answer")])
        results += dispatcher.collect(0)
    assert sorted(results) == [(n, None if n in deadly else b"answer") for n in range(60)]


def test_a_worker_that_fails_without_dying_counts_against_no_item():
    dispatcher, in_flight = Dispatcher(), {}
    dispatcher.add(WorkItem(number, b"") for number in range(3))
    for _ in range(9):
        assert [item.number for item in dispatcher.take(in_flight, 2, 0)] == [0, 1]
        dispatcher.give_back(in_flight, has_died=False)
    assert dispatcher.collect(0) == []


HEAD, BIG, CARDS = {"memory": 1}, {"CPU": 64}, {"CPU": 16, "GPU": 4}


@pytest.mark.parametrize(
    ("nodes", "wanted", "expected"),
    [
        ([{"CPU": 2}], ResourceRequest(), WorkerPlacement(1, 2, 0, 15)),
        ([{"CPU": 12}], ResourceRequest(), WorkerPlacement(2, 6, 0, 15)),
        ([{"CPU": 2}], ResourceRequest(workers=2, parallel=4), WorkerPlacement(2, 1, 0, 5)),
        ([HEAD, BIG, BIG], ResourceRequest(), WorkerPlacement(16, 8, 0, 15)),
        ([BIG, {"CPU": 10}], ResourceRequest(threads=16), WorkerPlacement(4, 16, 0, 15)),
        ([BIG, CARDS, CARDS], ResourceRequest(), WorkerPlacement(8, 4, 1, 80)),
        ([BIG, CARDS], ResourceRequest(use_gpus=False), WorkerPlacement(10, 8, 0, 15)),
        ([HEAD], ResourceRequest(workers=30), WorkerPlacement(30, 8, 0, 15)),
    ],
)
def test_a_worker_gets_a_gpu_or_a_share_of_one_nodes_cpus(nodes, wanted, expected):
    assert place_workers(nodes, wanted) == expected


def test_a_cluster_with_no_room_says_what_to_change():
    with pytest.raises(ModelError, match=r"99 CPUs.*`threads`"):
        place_workers([BIG], ResourceRequest(threads=99))
