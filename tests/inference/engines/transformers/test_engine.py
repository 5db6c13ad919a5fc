from types import SimpleNamespace

import pytest
import torch

from inference.engines.transformers.decoding import threads
from inference.engines.transformers.decoding.packed_runner import PackedRunner
from inference.engines.transformers.decoding.plain_runner import PlainRunner
from inference.engines.transformers.decoding.threads import ThreadGovernor, fair_share
from inference.engines.transformers.errors import RequestRefused
from inference.engines.transformers.weights.linear import pack_linear_layers
from tests.inference.engines.transformers.tiny import (
    Bench,
    greedy_reference,
    logits_of,
    prompt_of,
    tiny_model,
    tokens_of,
)


def test_the_prompt_of_many_candidates_goes_through_the_model_once():
    model = tiny_model()
    bench, widths = Bench(model), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, x: widths.append(x[0].numel()))
    bench.generate(prompt_of(40), 3, indexes=range(4))
    assert widths == [16, 16, 8, 4, 4]


def test_a_reply_that_outgrows_its_first_cache_stays_right():
    expected = greedy_reference(tiny_model(), prompt_of(5), 120)
    assert tokens_of(Bench(tiny_model()).generate(prompt_of(5), 120)) == [expected]


def test_only_the_prompt_of_many_candidates_is_reused():
    bench = Bench(tiny_model())
    first = bench.generate(prompt_of(20), 8, indexes=[0, 1], temperature=2, seed=1)
    prompt = prompt_of(20) + tokens_of(first)[0]
    second = bench.generate(prompt, 8)
    assert second.cached_tokens == 20
    assert tokens_of(second) == [greedy_reference(tiny_model(), prompt, 8)]


def test_a_cache_of_no_size_reuses_nothing():
    bench = Bench(tiny_model(), prefix_cache_bytes=0)
    assert [bench.generate(prompt_of(20), 2).cached_tokens for _ in range(2)] == [0, 0]


def test_a_request_cancelled_in_mid_prompt_leaves_only_what_it_read():
    bench = Bench(tiny_model())
    abandoned = bench.submit(prompt_of(40), 100)
    bench.engine.step()
    abandoned.cancelled = True
    bench.engine.step()
    assert not bench.engine.busy
    again = bench.generate(prompt_of(40), 8)
    assert again.cached_tokens == 16
    assert tokens_of(again) == [greedy_reference(tiny_model(), prompt_of(40), 8)]


def failing_halfway(model, error):
    def fail(*_):
        raise error

    return model.model.layers[1].register_forward_pre_hook(fail)


def test_a_fault_of_the_gpu_itself_is_reported_and_ends_the_engine():
    model = tiny_model()
    bench = Bench(model)
    with (
        failing_halfway(model, torch.AcceleratorError("device-side assert triggered")),
        pytest.raises(torch.AcceleratorError),
    ):
        bench.generate(prompt_of(5), 4)
    assert [event.status for event in bench.events] == [500]


def test_a_failed_step_is_reported_and_spoils_no_later_request():
    model = tiny_model()
    bench = Bench(model)
    with failing_halfway(model, torch.OutOfMemoryError("out of memory")):
        bench.generate(prompt_of(5), 4)
    assert [(type(event), event.status) for event in bench.events] == [(RequestRefused, 500)]
    after = bench.generate(prompt_of(5), 4)
    assert tokens_of(after) == [greedy_reference(tiny_model(), prompt_of(5), 4)]


def test_logits_that_are_not_numbers_fail_the_request():
    model = tiny_model()
    bench = Bench(model)
    model.model.norm.weight.data[0] = torch.nan
    bench.generate(prompt_of(5), 4)
    assert "not finite" in str(bench.events[0])


def test_a_model_that_mixes_tokens_outside_attention_is_found_out():
    model = tiny_model()
    model.model.layers[0].mlp.register_forward_hook(lambda _, __, output: output.cumsum(1))
    assert isinstance(Bench(model).runner, PlainRunner)
    assert model.config._attn_implementation == "sdpa"


def test_bfloat16_takes_the_fast_path():
    bench = Bench(tiny_model(initializer_range=0.05).bfloat16())
    assert isinstance(bench.runner, PackedRunner)
    assert len(tokens_of(bench.generate(prompt_of(20), 5, indexes=[0, 1]))[1]) == 5


def test_packed_bfloat16_layers_keep_their_weights_and_logits():
    model = tiny_model(initializer_range=0.05).bfloat16()
    weight, logits = model.lm_head.weight.clone(), logits_of(model, prompt_of(20))
    pack_linear_layers(model, may_round=False)
    assert torch.equal(model.lm_head.weight, weight)
    assert torch.allclose(logits_of(model, prompt_of(20)), logits, atol=0.02)


def test_weights_that_need_all_of_float32_keep_it():
    model = tiny_model()
    model.lm_head.weight.data += 1e-4
    before = model.lm_head.weight.clone()
    pack_linear_layers(model, may_round=False)
    assert torch.equal(model.lm_head.weight, before)


def test_weights_too_large_for_float16_are_never_packed():
    model = tiny_model()
    model.lm_head.weight.data[0, 0] = 1e6
    pack_linear_layers(model, may_round=True)
    assert model.lm_head.weight[0, 0] == 1e6


def test_threads_follow_the_cores_that_others_leave():
    shares = [fair_share(limit=6, cores=8, used_by_others=load) for load in (0, 2.2, 4.1, 8)]
    assert shares == [6, 6, 4, 1]


@pytest.mark.parametrize(
    ("niceness", "user", "nice", "expected"),
    [(0, 0.25, 0.75, 4), (0, 0.75, 0.25, 2), (10, 0.5, 0.5, 1), (10, 0, 0.75, 2)],
)
def test_a_server_leaves_no_core_to_training_and_training_yields_to_all(
    monkeypatch, niceness, user, nice, expected
):
    """Each of four cores is busy for these shares of the time, and one core's worth is its own."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, process_time=lambda: clock.now)
    counts = []

    def cpu_times(percpu):
        return [SimpleNamespace(user=user * clock.now, system=0, nice=nice * clock.now)] * 4

    stand_ins = {
        "time": clock,
        "os": SimpleNamespace(nice=lambda _: niceness),
        "psutil": SimpleNamespace(cpu_times=cpu_times),
        "torch": SimpleNamespace(set_num_threads=counts.append, get_num_threads=lambda: counts[-1]),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(threads, name, stand_in)
    governor = ThreadGovernor(4)
    clock.now = 1
    governor.adjust()
    assert counts[-1] == expected
