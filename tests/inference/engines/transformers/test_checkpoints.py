"""Validation tells the truth: a checkpoint is refused, or answers within its reservation."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForImageTextToText

from inference.artifacts.inspection.models import inspect_model
from inference.artifacts.resolve import resolve
from inference.engines.choice import Engines
from inference.engines.machine import Machine
from inference.engines.transformers.launch import PROCESS_BYTES
from inference.engines.transformers.quantize import quantize
from inference.engines.transformers.weights.loading import load_model, load_tokenizer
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
IMAGE_READERS = {
    "gemma3": (SLIDING, TOWER),
    "mistral3": (HEAD | {"model_type": "mistral"}, TOWER | {"model_type": "pixtral"}),
    "qwen2_5_vl": (M_ROPE, QWEN_TOWER),
    "qwen3_vl": (M_ROPE, QWEN_TOWER | {"deepstack_visual_indexes": []}),
}


def image_reader(kind):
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
    per_token = sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers) / len(prompt)
    assert weights + per_token * 4 * engine.context_tokens(info) <= reserved
    assert tokens_of(Bench(model).generate(prompt, 4)) == [greedy_reference(reference, prompt, 4)]
    return info


@pytest.mark.parametrize("kind", [*TEXT_MODELS, *IMAGE_READERS])
def test_a_common_architecture_answers_within_its_reservation(tmp_path, kind):
    model = tiny_model(kind, **TEXT_MODELS[kind]) if kind in TEXT_MODELS else image_reader(kind)
    info = check_served(save(model, tmp_path), model)
    assert ENGINES.vllm.obstacle(info) is None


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


def test_fp8_is_widened_within_its_reservation(tmp_path):
    model = tiny_model()
    for name, weight in model.named_parameters():
        if name.endswith("proj.weight"):
            weight.data = weight.data.to(torch.float8_e4m3fn).float() / 2

    def pack(weight):
        scales = torch.full([size // 16 for size in weight.shape], 0.5)
        return {".weight": (2 * weight).to(torch.float8_e4m3fn), ".weight_scale_inv": scales}

    settings = {"quant_method": "fp8", "weight_block_size": [16, 16]}
    info = check_served(rewrite(save(model, tmp_path), settings, "proj.weight", pack), model)
    assert info.num_parameters == model.num_parameters()


def test_mxfp4_is_counted_whole_and_widened_within_its_reservation(tmp_path):
    model = tiny_model("gpt_oss", **TEXT_MODELS["gpt_oss"])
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
