"""In float32, greedy output equals transformers' own `generate`."""

import copy
from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download

from inference.engines.transformers.decoding.packed_runner import PackedRunner
from inference.engines.transformers.weights.loading import load_model, load_tokenizer
from tests.inference.engines.transformers.tiny import (
    DEVICE,
    Bench,
    greedy_reference,
    prompt_of,
    tiny_model,
    tokens_of,
)
from tests.support import CHAT_MODEL

SLIDING = {"sliding_window": 12, "head_dim": 8}
MIXED = SLIDING | {"layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
LONG_ROPE = {
    "original_max_position_embeddings": 36,
    "rope_parameters": {
        "rope_type": "longrope",
        "short_factor": [1.0] * 4,
        "long_factor": [4.0] * 4,
    },
}
PACKED = {
    "llama": {},
    "gpt2": {"num_key_value_heads": 4},
    "gpt_neox": {"num_key_value_heads": 4},
    "qwen2": {},
    "qwen3": {"head_dim": 16},
    "mistral": SLIDING,
    "mixtral": EXPERTS,
    "gemma2": MIXED | {"attn_logit_softcapping": 1.0, "attn_implementation": "eager"},
    "gemma3_text": MIXED,
}
PLAIN = {
    "bloom": {},
    "mamba": {"state_size": 4},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "gpt_oss": MIXED | EXPERTS,
    "phi3": LONG_ROPE,
}
COUNT = 12


@pytest.fixture(scope="module", params=[*PACKED, *PLAIN])
def reference(request):
    return tiny_model(request.param, **(PACKED | PLAIN)[request.param])


@pytest.fixture
def bench(reference):
    return Bench(copy.deepcopy(reference))


def test_each_architecture_takes_its_path(reference, bench):
    assert isinstance(bench.runner, PackedRunner) == (reference.config.model_type in PACKED)


def test_alone(reference, bench):
    prompt = prompt_of(30)
    assert tokens_of(bench.generate(prompt, COUNT)) == [greedy_reference(reference, prompt, COUNT)]


def test_in_a_batch_that_others_join_and_leave(reference, bench):
    generations = []
    for length, count, indexes in [(40, COUNT, [0]), (1, 3, [0]), (19, COUNT, [0, 1, 2])]:
        generations.append(bench.submit(prompt_of(length, seed=length), count, indexes=indexes))
        bench.engine.step()
        bench.engine.step()
    bench.finish()
    for generation in generations:
        expected = greedy_reference(reference, generation.request.prompt, generation.max_tokens)
        assert tokens_of(generation) == [expected] * len(generation.samplers)


def test_on_a_second_turn(reference, bench):
    (reply,) = tokens_of(bench.generate(prompt_of(25), 6))
    prompt = prompt_of(25) + reply + prompt_of(9, seed=1)
    second = bench.generate(prompt, COUNT)
    assert tokens_of(second) == [greedy_reference(reference, prompt, COUNT)]
    assert second.cached_tokens == (30 if isinstance(bench.runner, PackedRunner) else 0)


def test_candidates_of_one_prompt_do_not_see_each_other(bench):
    options = {"temperature": 2, "seed": 5}
    together = tokens_of(bench.generate(prompt_of(20), 40, indexes=[0, 1, 2], **options))
    alone = [
        tokens_of(bench.generate(prompt_of(20), 40, indexes=[i], **options))[0] for i in range(3)
    ]
    assert together == alone
    assert len(set(map(tuple, together))) == 3


@pytest.mark.real_model
def test_a_real_model_alone_in_a_batch_and_from_a_cached_prefix():
    folder = Path(snapshot_download(CHAT_MODEL, allow_patterns=["*.json", "*.safetensors"]))
    model = load_model(folder, "generate", torch.float32, DEVICE)
    encode = load_tokenizer(folder).encode
    story, code = encode("The old lighthouse keeper climbed the stairs and"), encode("def mean(")
    story_end, code_end = (greedy_reference(model, prompt, 16) for prompt in (story, code))
    longer = story + story_end + encode(" Meanwhile, in the village,")
    longer_end = greedy_reference(model, longer, 16)

    bench = Bench(model)
    assert tokens_of(bench.generate(story, 16)) == [story_end]
    cached, other = bench.submit(longer, 16), bench.submit(code, 16, indexes=[0, 1])
    bench.finish()
    assert cached.cached_tokens == len(story) + 15
    assert (tokens_of(cached), tokens_of(other)) == ([longer_end], [code_end, code_end])
