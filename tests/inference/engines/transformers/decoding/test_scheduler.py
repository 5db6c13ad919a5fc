import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.engines.transformers.decoding.scheduler import (
    BACKGROUND_PERIOD,
    Candidate,
    Request,
    Scheduler,
)
from inference.engines.transformers.errors import QueueFull


def request(length=4, n=1, priority=0):
    return Request(list(range(length)), [Candidate(index) for index in range(n)], priority)


def scheduler_of(*requests, max_batch_size=4, max_queue=8, prefill_tokens=8):
    scheduler = Scheduler(
        max_batch_size=max_batch_size, max_queue=max_queue, prefill_tokens=prefill_tokens
    )
    for each in requests:
        scheduler.add(each)
    return scheduler


def step(scheduler, reply_length=100):
    batch = scheduler.schedule()
    for work in batch:
        work.request.prefilled += len(work.tokens) * work.is_prefill
        for candidate in work.candidates:
            candidate.tokens.append(-1)
            candidate.finished = len(candidate.tokens) == reply_length + candidate.index
        if not work.request.unfinished:
            scheduler.remove(work.request)
    return batch


def test_a_long_prompt_does_not_stall_a_running_reply():
    running, newcomer = request(), request(20)
    scheduler = scheduler_of(running)
    step(scheduler)
    scheduler.add(newcomer)
    sizes = [[len(work.tokens) for work in step(scheduler)] for _ in range(4)]
    assert sizes == [[1, 8], [1, 8], [1, 4], [1, 1]]


def test_prompts_that_cannot_be_split_go_whole_and_one_a_step():
    scheduler = scheduler_of(request(20), request(30), prefill_tokens=None)
    assert [[len(work.tokens) for work in step(scheduler)] for _ in range(2)] == [[20], [1, 30]]


def test_a_request_wider_than_the_batch_runs_alone():
    wide = request(n=9)
    assert scheduler_of(wide, request()).running() == [wide]


def test_a_live_request_takes_the_places_of_background_work():
    background, live = request(n=4, priority=10), request()
    scheduler = scheduler_of(background)
    step(scheduler)
    scheduler.add(live)
    assert {work.request for _ in range(10) for work in step(scheduler)} == {live}


def test_background_work_slows_beside_a_live_reply_but_does_not_starve():
    background, live = request(priority=10), request()
    scheduler = scheduler_of(background, live)
    for _ in range(5 * BACKGROUND_PERIOD):
        step(scheduler)
    assert len(live.candidates[0].tokens) == 5 * BACKGROUND_PERIOD
    assert len(background.candidates[0].tokens) == 5


def test_a_full_queue_refuses():
    scheduler = scheduler_of(request(), request(), max_batch_size=1, max_queue=1)
    with pytest.raises(QueueFull):
        scheduler.add(request())
    assert len(scheduler.requests) == 2


def test_a_queue_full_of_background_work_still_takes_a_live_request():
    waiting, live = [request(priority=10), request(priority=10)], request()
    assert scheduler_of(*waiting, live, max_batch_size=1, max_queue=1).running() == [live]


@given(
    shapes=st.lists(
        st.tuples(st.integers(1, 40), st.integers(1, 4), st.sampled_from([0, 10])), max_size=8
    ),
    prefill_tokens=st.sampled_from([None, 1, 8]),
)
def test_every_request_ends_with_each_position_run_once_and_in_order(shapes, prefill_tokens):
    requests = [request(*shape) for shape in shapes]
    scheduler = scheduler_of(*requests, prefill_tokens=prefill_tokens)
    seen = {each: [] for each in requests}
    while scheduler.requests:
        batch = step(scheduler, reply_length=3)
        assert batch
        assert sum(len(work.candidates) for work in batch) <= 4
        for work in batch:
            seen[work.request] += work.positions if work.is_prefill else work.positions[-1:]
    for each in requests:
        assert seen[each] == list(range(len(each.prompt) + len(each.candidates) + 1))
