from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.engines.capacity import Demand, Placement, place
from inference.engines.machine import Gpu, Machine
from inference.errors import PermanentError

GB = 10**9


def machine(*gpu_sizes, memory=64):
    gpus = [
        Gpu(id=str(index), name=f"GPU-{size}", memory_bytes=size * GB)
        for index, size in enumerate(gpu_sizes)
    ]
    return Machine(memory_bytes=memory * GB, gpus=gpus)


def on_gpu(size):
    return Demand(GB, gpu_bytes=size * GB, gpu_splits=(1, 2, 4))


def test_a_model_waits_until_memory_is_freed():
    running = [Placement(memory_bytes=40 * GB)]
    assert place(Demand(30 * GB), machine(), running) is None
    assert place(Demand(24 * GB), machine(), running) == Placement(memory_bytes=24 * GB)


def test_what_can_never_fit_is_refused_with_both_sizes():
    with pytest.raises(PermanentError, match=r"65\.0 GB of memory.*64\.0 GB"):
        place(Demand(65 * GB), machine(), [])


def test_what_no_set_of_gpus_can_hold_is_refused_even_while_memory_is_short():
    with pytest.raises(PermanentError, match="GPU memory"):
        place(on_gpu(100), machine(80, 24), [Placement(memory_bytes=64 * GB)])


@pytest.mark.parametrize(
    ("sizes", "splits", "needed", "usable"),
    [
        ((80, 80, 80, 80), (1,), "161.5", "73.6"),
        ((80, 80, 80), (1, 2, 4), "163.0", "147.2"),
        ((80, 24, 24), (1, 2, 4), "161.5", "73.6"),
    ],
)
def test_a_refusal_counts_only_the_gpus_that_the_model_could_span(sizes, splits, needed, usable):
    with pytest.raises(PermanentError, match=f"{needed} GB of GPU memory.* {usable} GB"):
        place(Demand(GB, 160 * GB, splits), machine(*sizes), [])


def test_small_models_share_one_gpu_and_leave_the_other_free():
    first = place(on_gpu(18), machine(80, 80), [])
    second = place(on_gpu(18), machine(80, 80), [first])
    assert (first.gpu_percent, second.gpus) == (25, first.gpus)


def test_a_large_model_spans_the_fewest_gpus_of_one_kind():
    assert place(on_gpu(100), machine(24, 80, 80, 80, 80), []).gpu_counts == {"GPU-80": 2}


def test_a_cluster_lends_whole_gpus():
    first = place(on_gpu(1), machine(80), [], whole_gpus=True)
    assert place(on_gpu(1), machine(80), [first], whole_gpus=True) is None


@given(
    st.lists(st.sampled_from([16, 24, 80]), min_size=1, max_size=6),
    st.lists(st.integers(1, 150), max_size=20),
    st.booleans(),
)
def test_nothing_is_overbooked_and_nothing_waits_on_an_idle_machine(sizes, models, whole_gpus):
    box, running, used = machine(*sizes, memory=8), [], Counter()
    for size in models:
        with suppress(PermanentError):
            placement = place(on_gpu(size), box, running, whole_gpus=whole_gpus)
            assert placement or running
            if placement:
                running.append(placement)
                used.update({gpu.id: placement.gpu_percent for gpu in placement.gpus})
                held = sum(gpu.memory_bytes for gpu in placement.gpus)
                assert held * placement.gpu_percent / 100 > size * GB
    assert len(running) <= 8
    assert all(percent <= 92 for percent in used.values())
