import pytest

from inference.artifacts.model_info import ModelInfo
from inference.errors import PermanentError
from inference.training.job import Options
from inference.training.launch import check_base, demand
from inference.training.plan import plan_for

CHAT = ModelInfo(
    architecture="LlamaForCausalLM",
    model_type="llama",
    task="generate",
    num_parameters=8_000_000_000,
    weights_bytes=16_000_000_000,
    context_length=8192,
    has_chat_template=True,
    kv_bytes_per_token=131_072,
    attention_heads=32,
    lora_parameters_per_rank=2_621_440,
)


@pytest.mark.parametrize(
    ("kind", "changes", "advice"),
    [
        ("reward", {"quantized_as": "awq"}, "an unquantized base"),
        ("dpo", {"has_chat_template": False}, "a chat template"),
        ("reward", {"model_type": "mamba"}, "another base"),
    ],
)
def test_a_base_that_cannot_be_trained_is_refused_with_advice(kind, changes, advice):
    check_base(kind, CHAT)
    with pytest.raises(PermanentError, match=advice):
        check_base(kind, CHAT.model_copy(update=changes))


def test_longer_texts_reserve_more_memory_on_top_of_the_weights():
    short, long = (demand("dpo", CHAT, Options(max_tokens=n), on_gpu=True) for n in (256, 4096))
    assert CHAT.weights_bytes < short.gpu_bytes < 24e9 < long.gpu_bytes


def test_many_pairs_are_seen_once_and_learnt_more_slowly_than_few():
    few, many = (plan_for("dpo", Options(), pairs=n, longest=512, whole=False) for n in (40, 9000))
    assert (sorted(few.order), sorted(many.order)) == (sorted([*range(40)] * 3), [*range(9000)])
    assert few.learning_rate > 3 * many.learning_rate
    assert all(0 < few.share_of_rate(step) <= 1 for step in range(few.steps))
