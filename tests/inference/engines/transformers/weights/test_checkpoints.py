"""Validation tells the truth: a checkpoint is refused, or answers within its reservation."""

import json
from contextlib import nullcontext

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForImageTextToText

from inference.artifacts.inspection.adapters import inspect_adapter
from inference.artifacts.inspection.models import inspect_model
from inference.artifacts.resolve import resolve
from inference.engines.choice import Engines
from inference.engines.machine import Machine
from inference.engines.transformers.errors import UnusableModel
from inference.engines.transformers.launch import PROCESS_BYTES
from inference.engines.transformers.quantize import quantize
from inference.engines.transformers.weights.loading import load_model, load_tokenizer
from inference.engines.transformers.weights.lora import load_adapter
from inference.errors import PermanentError
from tests.inference.engines.transformers.tiny import (
    CHATML,
    DEVICE,
    SIZES,
    Bench,
    greedy_reference,
    prompt_of,
    save,
    tiny_model,
    tokens_of,
)
from tests.inference.lora import random_adapter

ENGINES = Engines(Machine(memory_bytes=8 << 30))
HEAD = {"head_dim": 8}
SLIDING = HEAD | {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
LATENT = {"kv_lora_rank": 16, "q_lora_rank": 16, "qk_nope_head_dim": 8, "qk_rope_head_dim": 4}
ROUTED = {"n_routed_experts": 4, "num_experts_per_tok": 2, "n_group": 1, "topk_group": 1}
TEXT_MODELS = {
    "llama": {},
    "mistral": HEAD,
    "mixtral": EXPERTS,
    "qwen2": {},
    "qwen3": HEAD,
    "qwen3_moe": HEAD | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "gemma2": SLIDING,
    "phi3": {},
    "gpt_oss": SLIDING | EXPERTS,
    "granite": {},
    "glm4": HEAD,
    "olmo2": {},
    "smollm3": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "cohere2": SLIDING,
    "deepseek_v3": LATENT
    | ROUTED
    | {"v_head_dim": 8, "num_key_value_heads": 4, "first_k_dense_replace": 1},
}
TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "image_size": 32}
TOWER |= {"num_attention_heads": 2, "patch_size": 16}
QWEN_TOWER = {"hidden_size": 16, "intermediate_size": 16, "depth": 1, "num_heads": 2}
QWEN_TOWER |= {"out_hidden_size": 32}
M_ROPE = HEAD | {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 1, 1]}}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2}
LINEAR |= {"linear_num_value_heads": 4, "layer_types": ["linear_attention", "full_attention"]}
PER_LAYER = {"vocab_size_per_layer_input": SIZES["vocab_size"], "hidden_size_per_layer_input": 8}
IMAGE_READERS = {
    "gemma4": (
        SLIDING | PER_LAYER | {"global_head_dim": 16},
        TOWER | HEAD | {"num_key_value_heads": 2},
    ),
    "llama4": (HEAD | EXPERTS | {"intermediate_size_mlp": 32}, TOWER),
    "qwen3_5": (M_ROPE | LINEAR | {"partial_rotary_factor": 1.0}, QWEN_TOWER),
    "gemma3": (SLIDING, TOWER),
    "mistral3": (HEAD | {"model_type": "mistral"}, TOWER | {"model_type": "pixtral"}),
    "qwen2_5_vl": (M_ROPE, QWEN_TOWER),
    "qwen3_vl": (M_ROPE, QWEN_TOWER | {"deepstack_visual_indexes": []}),
}


def built(kind):
    if kind in TEXT_MODELS:
        return tiny_model(kind, **TEXT_MODELS[kind])
    text, vision = IMAGE_READERS[kind]
    parts = {"text_config": SIZES | text, "vision_config": dict(vision)}
    config = AutoConfig.for_model(kind, tie_word_embeddings=False, **parts)
    torch.manual_seed(0)
    return AutoModelForImageTextToText.from_config(config).eval().to(DEVICE)


def described(folder):
    return inspect_model(resolve(str(folder), allow_folder=True), task="generate")


def check_served(folder, reference):
    """In float32, which takes the most memory."""
    info = described(folder)
    engine = ENGINES.for_model(info)
    reserved = ENGINES.demand(engine, info).memory_bytes - PROCESS_BYTES
    model = load_model(folder, "generate", torch.float32, DEVICE)
    weights = sum(tensor.nbytes for tensor in model.state_dict().values())
    prompt = prompt_of(8)
    with torch.no_grad():
        cache = model(torch.tensor([prompt], device=DEVICE), use_cache=True).past_key_values
    growing = [layer for layer in cache.layers if hasattr(layer, "keys")]
    per_token = sum(layer.keys.nbytes + layer.values.nbytes for layer in growing) / len(prompt)
    assert weights + per_token * 4 * engine.context_tokens(info) <= reserved
    assert tokens_of(Bench(model).generate(prompt, 4)) == [greedy_reference(reference, prompt, 4)]
    return info


@pytest.mark.parametrize("kind", [*TEXT_MODELS, *IMAGE_READERS])
def test_a_common_architecture_answers_within_its_reservation(tmp_path, kind):
    model = built(kind)
    info = check_served(save(model, tmp_path), model)
    assert ENGINES.vllm.obstacle(info) is None


@pytest.mark.parametrize(
    ("kind", "text_alone"),
    [("gemma3", False), ("mistral3", False), ("qwen3_5", False), ("qwen3_5", True)],
)
def test_an_adapter_runs_on_a_model_that_also_reads_images(tmp_path, kind, text_alone):
    whole = built(kind)
    base = load_model(save(whole, tmp_path / "base"), "generate", torch.float32, DEVICE)
    reference = random_adapter(base if text_alone else whole, tmp_path / "lora")
    sources = (resolve(str(tmp_path / name), allow_folder=True) for name in ("lora", "base"))
    adapter, info = inspect_adapter(*sources), described(tmp_path / "base")
    ENGINES.transformers.check_adapter(info, adapter)
    with pytest.raises(PermanentError, match="vLLM would ignore") if text_alone else nullcontext():
        ENGINES.vllm.check_adapter(info, adapter)

    bench, prompt = Bench(base), prompt_of(8)
    generation = bench.submit(prompt, 6)
    generation.request.adapter = load_adapter(base, tmp_path / "lora")
    bench.finish()
    assert tokens_of(generation) == [greedy_reference(reference, prompt, 6)]
    assert tokens_of(generation) != [greedy_reference(whole, prompt, 6)]


def rewrite(folder, quantization, suffix, pack):
    """Stores each tensor whose name ends in `suffix` as the tensors that `pack` makes of it."""
    tensors = load_file(folder / "model.safetensors")
    for name in [name for name in tensors if name.endswith(suffix)]:
        stem = name.removesuffix(".weight")
        tensors |= {stem + end: part.contiguous() for end, part in pack(tensors.pop(name)).items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": quantization}))
    return folder


@pytest.mark.parametrize(
    ("kind", "block", "scale"),
    [
        ("llama", [16, 16], ".weight_scale_inv"),
        ("qwen3_moe", [16, 16], ".weight_scale_inv"),
        ("mistral3", None, ".weight_scale_inv"),
        ("llama", None, ".weight_scale"),
    ],
)
def test_fp8_is_widened_within_its_reservation(tmp_path, kind, block, scale):
    model = built(kind)
    for name, weight in model.named_parameters():
        if name.endswith(("proj.weight", "_proj")):
            weight.data = weight.data.to(torch.float8_e4m3fn).float() / 2

    def pack(weight):
        scales = torch.full([size // 16 for size in weight.shape] if block else (), 0.5)
        return {".weight": (2 * weight).to(torch.float8_e4m3fn), scale: scales}

    settings = {"quant_method": "fp8", "weight_block_size": block}
    info = check_served(rewrite(save(model, tmp_path), settings, "proj.weight", pack), model)
    assert info.num_parameters == model.num_parameters()


def test_mxfp4_is_counted_whole_and_widened_within_its_reservation(tmp_path):
    model = built("gpt_oss")
    for name, weight in model.named_parameters():
        if name.endswith("_proj"):
            weight.data.fill_(1 / 16)

    def pack(weight):
        experts, inputs, outputs = weight.shape
        shape = (experts, outputs, inputs // 32)
        # Each half of 0x22 is 1.0, and a scale is a power of two, counted from 127.
        blocks = torch.full((*shape, 16), 0x22, dtype=torch.uint8)
        return {"_blocks": blocks, "_scales": torch.full(shape, 127 - 4, dtype=torch.uint8)}

    folder = rewrite(save(model, tmp_path), {"quant_method": "mxfp4"}, "_proj", pack)
    assert check_served(folder, model).num_parameters == model.num_parameters()


def test_the_engines_own_int8_passes_validation(tmp_path):
    quantize(save(tiny_model(), tmp_path / "plain"), tmp_path / "small")
    assert ENGINES.for_model(described(tmp_path / "small")) is ENGINES.transformers


def packed(name, dtype, per_integer, scales):
    return lambda weight: {
        name: torch.zeros(weight.numel() // per_integer, dtype=dtype),
        scales: torch.ones(len(weight)),
    }


EIGHT_BITS = {"config_groups": {"group_0": {"weights": {"num_bits": 8}}}}
REFUSED = {
    "awq": ({"bits": 4}, packed(".qweight", torch.int32, 8, ".scales")),
    "gptq": ({"bits": 4}, packed(".qweight", torch.int32, 8, ".scales")),
    "compressed-tensors": (EIGHT_BITS, packed(".weight_packed", torch.int32, 4, ".weight_scale")),
    "modelopt": ({}, packed(".weight", torch.uint8, 2, ".weight_scale")),
    "bitsandbytes": ({"load_in_4bit": True}, packed(".weight", torch.uint8, 2, ".weight.absmax")),
}


@pytest.mark.parametrize("method", REFUSED)
def test_a_format_that_needs_kernels_is_counted_right_and_refused(tmp_path, method):
    (settings, pack), model = REFUSED[method], tiny_model()
    rewrite(save(model, tmp_path), settings | {"quant_method": method}, "proj.weight", pack)
    info = described(tmp_path)
    assert info.num_parameters == model.num_parameters()
    way_out = "no other engine" if method == "bitsandbytes" else "the engine vllm serves it"
    with pytest.raises(PermanentError, match=f"quantized with {method}; {way_out}"):
        ENGINES.for_model(info)


def test_a_template_in_a_json_file_of_its_own_is_used(tmp_path):
    save(tiny_model(), tmp_path, chat_template=None)
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": CHATML}))
    assert described(tmp_path).has_chat_template
    assert load_tokenizer(tmp_path).chat_template == CHATML


@pytest.mark.parametrize(
    ("kind", "tokenizer_class", "loads"),
    [
        ("llama", "Custom", False),
        ("llama", "PreTrainedTokenizerFast", True),
        ("qwen2", "Custom", True),
    ],
)
def test_a_tokenizer_with_its_own_code_passes_only_if_it_loads_without(
    tmp_path, kind, tokenizer_class, loads
):
    path = save(tiny_model(kind), tmp_path) / "tokenizer_config.json"
    custom = {"tokenizer_class": tokenizer_class, "auto_map": {"AutoTokenizer": ["a.Custom", None]}}
    path.write_text(json.dumps(json.loads(path.read_text()) | custom))
    with nullcontext() if loads else pytest.raises(PermanentError, match="needs remote code"):
        described(tmp_path)
    with nullcontext() if loads else pytest.raises(UnusableModel):
        load_tokenizer(tmp_path)
