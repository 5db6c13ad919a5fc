"""Tiny models, as {file name: bytes}, written by the real libraries."""

import json

import gguf
import numpy as np
from safetensors.numpy import save

from tests.inference.gguf_model import finish

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
}


def weights(count=1000, **others):
    return save({"weight": np.arange(count, dtype=np.float32), **others})


def model_files(parameters=1000, **config):
    return {
        "config.json": json.dumps(CONFIG | config).encode(),
        "model.safetensors": weights(parameters),
        "tokenizer.json": b"{}",
        "tokenizer_config.json": b'{"chat_template": "{{ messages }}"}',
    }


def without(files, name):
    return {other: content for other, content in files.items() if other != name}


def sharded(*names):
    index = {"weight_map": {f"layer{number}": name for number, name in enumerate(names)}}
    files = without(model_files(), "model.safetensors")
    return files | {"model.safetensors.index.json": json.dumps(index).encode()}


def gguf_bytes(scratch, *, causal=True):
    writer = gguf.GGUFWriter(scratch / "scratch.gguf", "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(2)
    writer.add_context_length(512)
    writer.add_embedding_length(64)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    writer.add_causal_attention(causal)
    writer.add_token_list(["a", "é"])
    writer.add_chat_template("{{ messages }}")
    kind = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("weight", gguf.quantize(np.ones((4, 64), np.float32), kind), raw_dtype=kind)
    finish(writer)
    return (scratch / "scratch.gguf").read_bytes()


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def read_folder(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


LAYER = "model.layers.0.self_attn.q_proj"


def base_files(layer=None, **config):
    """A model whose `LAYER` has 64 inputs and 32 outputs, or is made of the tensors in `layer`."""
    layer = layer or {"weight": np.zeros((32, 64), np.float32)}
    tensors = {f"{LAYER}.{kind}": tensor for kind, tensor in layer.items()}
    return model_files(**config) | {"model.safetensors": weights(**tensors)}


def adapter_files(base="owner/model", *, layer=LAYER, rank=4, shape=(32, 64), **settings):
    config = {"peft_type": "LORA", "base_model_name_or_path": str(base), "r": rank, "lora_alpha": 8}
    matrices = {"A": (rank, shape[1]), "B": (shape[0], rank)}
    tensors = {
        f"base_model.model.{layer}.lora_{name}.weight": np.ones(size, np.float32)
        for name, size in matrices.items()
    }
    config |= {"target_modules": ["q_proj"]} | settings
    return {
        "adapter_config.json": json.dumps(config).encode(),
        "adapter_model.safetensors": save(tensors),
    }
