"""Adapters in the engine's batches, against PEFT with each adapter alone."""

import copy

import pytest
import torch
from safetensors.torch import load_file, save_file

from inference.engines.transformers.errors import UnusableModel
from inference.engines.transformers.weights.int8 import quantize_layers
from inference.engines.transformers.weights.lora import load_adapter
from tests.inference.engines.transformers.tiny import (
    Bench,
    greedy_reference,
    prompt_of,
    tiny_model,
    tokens_of,
)
from tests.inference.lora import random_adapter

pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out", "ignore:The following .*_pattern")

PROMPT, COUNT = prompt_of(21), 10
UNUSUAL = {
    "use_rslora": True,
    "rank_pattern": {"q_proj": 2, r"1\.mlp\.up_proj": 8},
    "alpha_pattern": {"v_proj": 3},
}


def ask(bench, adapter, prompt=PROMPT, **options):
    generation = bench.submit(prompt, COUNT, **options)
    generation.request.adapter = adapter
    return generation


@pytest.mark.parametrize(
    ("kind", "config"),
    [("llama", {}), ("gpt2", {"num_key_value_heads": 4}), ("phi3", {}), ("bloom", {})],
)
def test_two_adapters_and_their_base_asked_at_once_each_say_what_they_say_alone(
    kind, config, tmp_path
):
    base = tiny_model(kind, **config)
    references = [
        random_adapter(base, tmp_path / "a", seed=1),
        base,
        random_adapter(base, tmp_path / "b", seed=2, **UNUSUAL),
    ]
    expected = [greedy_reference(model, PROMPT, COUNT) for model in references]
    assert len({tuple(tokens) for tokens in expected}) == 3

    bench = Bench(base)
    first, second = (load_adapter(base, tmp_path / name) for name in "ab")
    asked = [ask(bench, adapter, indexes=(0, 1)) for adapter in (first, None, second)]
    bench.finish()
    assert [tokens_of(each) for each in asked] == [[tokens, tokens] for tokens in expected]


@pytest.fixture
def base():
    return tiny_model()


def test_different_adapters_decode_in_one_forward_pass(base, tmp_path):
    for seed in range(3):
        random_adapter(base, tmp_path / str(seed), seed=seed)
    bench, passes = Bench(base, prefill_tokens=100), []
    base.register_forward_hook(lambda *_: passes.append(1))
    for seed in range(3):
        ask(bench, load_adapter(base, tmp_path / str(seed)))
    bench.finish()
    assert len(passes) == COUNT


def test_an_adapter_reuses_its_own_prefixes_and_no_others(base, tmp_path):
    random_adapter(base, tmp_path / "a", seed=1)
    random_adapter(base, tmp_path / "b", seed=2)
    bench, cached = Bench(base), []
    first, second = (load_adapter(base, tmp_path / name) for name in "ab")
    for adapter in [None, first, second] * 2:
        generation = ask(bench, adapter)
        bench.finish()
        cached.append(generation.cached_tokens)
    assert cached == [0] * 3 + [len(PROMPT) - 1] * 3


def test_an_adapter_runs_on_an_int8_base(base, tmp_path):
    quantized = copy.deepcopy(base)
    quantize_layers(quantized)
    for name, layer in base.model.named_modules(prefix="model"):
        if isinstance(layer, torch.nn.Linear):
            layer.weight.data = quantized.get_submodule(name).weight
    expected = greedy_reference(random_adapter(base, tmp_path), PROMPT, COUNT)
    bench = Bench(quantized)
    generation = ask(bench, load_adapter(quantized, tmp_path))
    bench.finish()
    assert tokens_of(generation) == [expected]


def change_weights(folder, change):
    path = folder / "adapter_model.safetensors"
    save_file({name: change(each).contiguous() for name, each in load_file(path).items()}, path)


def test_an_adapter_that_overflows_does_not_spoil_the_replies_beside_it(base, tmp_path):
    random_adapter(base, tmp_path)
    change_weights(tmp_path, lambda tensor: tensor * 1e30)
    expected = greedy_reference(base, PROMPT, COUNT)
    bench = Bench(base, prefill_tokens=100)
    ask(bench, load_adapter(base, tmp_path), temperature=1)
    plain = ask(bench, None)
    bench.finish()
    assert tokens_of(plain) == [expected]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: change_weights(f, lambda tensor: tensor[1:]), "layer's shape"),
        (lambda f: change_weights(f, lambda tensor: tensor * torch.nan), "not numbers"),
        (lambda f: (f / "adapter_config.json").write_text("{"), "could not be read"),
        (lambda f: (f / "adapter_model.safetensors").write_text("{"), "could not be read"),
        (lambda f: (f / "adapter_model.safetensors").rename(f / "adapter_model.bin"), "pickles"),
        (lambda f: random_adapter(tiny_model(num_hidden_layers=3), f), "no layer model.layers.2"),
        (
            lambda f: random_adapter(tiny_model(), f, target_modules=["lm_head"]),
            "one of the blocks",
        ),
    ],
)
def test_a_broken_adapter_is_refused_with_its_cause(base, tmp_path, spoil, cause):
    random_adapter(base, tmp_path)
    spoil(tmp_path)
    with pytest.raises(UnusableModel, match=cause):
        load_adapter(base, tmp_path)
