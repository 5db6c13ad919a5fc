"""Loads a folder of safetensors, and never a pickle or the folder's own code."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from transformers.quantizers import AutoQuantizationConfig

from inference.artifacts.inspection.source_tables import widened_methods
from inference.engines.transformers.errors import UnusableModel, first_line
from inference.engines.transformers.weights import int8  # noqa: F401 (registers its format)
from inference.engines.transformers.weights.gpu import choose_attention_kernels

LOCAL_AND_SAFE = {"local_files_only": True, "trust_remote_code": False}
# Else transformers swaps layers for code from the Hub, by default or where a config asks for it.
BUILT_IN_KERNELS = {
    "use_kernels": False,
    "attn_implementation": None,
    "experts_implementation": None,
}
ONE_SCORE = {"num_labels": 1, "problem_type": None, "ignore_mismatched_sizes": True}
UNSTATED_CONTEXT_LENGTH = 8192
PURPOSES = {"generate": "a text generator", "classify": "a sequence classifier"}
# The first that knows a model loads it. A model that also reads images is given only text.
LOADERS = {
    "generate": (
        (transformers.AutoModelForCausalLM, transformers.MODEL_FOR_CAUSAL_LM_MAPPING),
        (
            transformers.AutoModelForImageTextToText,
            transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
        ),
    ),
    "classify": (
        (
            transformers.AutoModelForSequenceClassification,
            transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
        ),
    ),
}


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UnusableModel(f"The device {name} cannot be used: {first_line(error)}.") from error


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    """`auto` is 16 bits only where the hardware computes in them; emulation is slower."""
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


def read_config(folder: Path) -> dict[str, Any]:
    """The folder's config.json, once the folder is known to be fit to load."""
    if not folder.is_dir():
        raise UnusableModel(f"The model folder {folder} does not exist.")
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise UnusableModel("The model has no readable config.json.") from error
    kind = config.get("model_type") if isinstance(config, dict) else None
    if not isinstance(kind, str):
        raise UnusableModel("The model's config.json names no model_type.")
    if kind not in transformers.CONFIG_MAPPING:
        if "auto_map" in config:
            raise UnusableModel("The model needs its own code to run, which is never allowed.")
        raise UnusableModel(f"transformers {transformers.__version__} does not know {kind} models.")
    if not any(folder.glob("*.safetensors")):
        raise UnusableModel("The model has no safetensors weights, and pickles are never loaded.")
    _refuse_other_weights(folder, config)
    return config


def _refuse_other_weights(folder: Path, config: dict[str, Any]) -> None:
    """The config and the index can each point transformers at any file, a pickle included."""
    named = [config["transformers_weights"]] if config.get("transformers_weights") else []
    for index in folder.glob("*.safetensors.index.json"):
        try:
            named += json.loads(index.read_bytes())["weight_map"].values()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise UnusableModel(f"The model's {index.name} is damaged.") from error
    for name in map(str, named):
        if Path(name).name != name or not name.endswith(
            (".safetensors", ".safetensors.index.json")
        ):
            raise UnusableModel(f"The model keeps weights in {name}, not in its own safetensors.")


def load_model(
    folder: Path,
    task: str,
    dtype: torch.dtype | str,
    device: torch.device,
    *,
    as_reward_base: bool = False,
) -> PreTrainedModel:
    """A reward model's base gets a new head of one score, unless it has one."""
    config = read_config(folder)
    kind, purpose = config["model_type"], PURPOSES[task]
    config_class = transformers.CONFIG_MAPPING[kind]
    auto_class = next((each for each, known in LOADERS[task] if config_class in known), None)
    if auto_class is None:
        raise UnusableModel(f"A {kind} model is not {purpose}.")
    choose_attention_kernels()
    # "auto" spreads a large model over every GPU that the launcher left visible.
    spread = device.type == "cuda" and torch.cuda.device_count() > 1
    try:
        model, report = auto_class.from_pretrained(
            folder,
            dtype=dtype,
            device_map="auto" if spread else {"": device},
            use_safetensors=True,
            output_loading_info=True,
            **_widening(config),
            **(ONE_SCORE if as_reward_base else {}),
            **BUILT_IN_KERNELS,
            **LOCAL_AND_SAFE,
        )
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise UnusableModel(f"The model does not fit in the memory of {device}.") from error
    except Exception as error:
        raise UnusableModel(f"The weights could not be loaded: {first_line(error)}.") from error
    missing = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
    if as_reward_base:
        body = f"{model.base_model_prefix}."
        missing = [key for key in missing if key.startswith(body) and ".pooler." not in key]
    if missing:
        raise UnusableModel(f"The weights are not those of {purpose}: {missing[0]} is missing.")
    return model.eval().requires_grad_(False)


def _widening(config: dict[str, Any]) -> dict[str, Any]:
    """Also on a GPU, where transformers would fetch the kernels for these formats from the Hub."""
    nested = config.get("text_config") or {}
    stated = config.get("quantization_config") or nested.get("quantization_config") or {}
    if stated.get("quant_method") not in widened_methods():
        return {}
    return {
        "quantization_config": AutoQuantizationConfig.from_dict(stated | {"dequantize": True}),
        # AutoFP8's name for the scales, which transformers would leave out without a word.
        "key_mapping": {r"\.weight_scale$": ".weight_scale_inv"},
    }


def load_tokenizer(folder: Path) -> PreTrainedTokenizerBase:
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **LOCAL_AND_SAFE)
    except Exception as error:
        raise UnusableModel(f"The tokenizer could not be loaded: {first_line(error)}.") from error
    # Without its files, transformers makes up a tokenizer that knows only special tokens.
    if not set(tokenizer.encode("a", add_special_tokens=False)) - set(tokenizer.all_special_ids):
        raise UnusableModel("The model has no tokenizer files, such as tokenizer.json.")
    if not tokenizer.chat_template and (apart := folder / "chat_template.json").exists():
        tokenizer.chat_template = json.loads(apart.read_bytes()).get("chat_template")
    return tokenizer


def context_length(model: PreTrainedModel) -> int:
    config = model.config.get_text_config()
    for name in ("max_position_embeddings", "max_seq_len", "seq_length"):
        if (length := getattr(config, name, None) or 0) > 0:
            return length
    return UNSTATED_CONTEXT_LENGTH


def end_tokens(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> frozenset[int]:
    stated = model.generation_config.eos_token_id
    tokens = [*(stated if isinstance(stated, list) else [stated]), tokenizer.eos_token_id]
    return frozenset(token for token in tokens if token is not None)
