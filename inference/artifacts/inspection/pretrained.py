"""Describes a model in the layout that transformers saves: config.json and safetensors."""

import json
import math
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from inference.artifacts.inspection.reply_formats import reasoning_format, tool_format
from inference.artifacts.inspection.source_tables import (
    auto_classes,
    config_defaults,
    tokenizer_names,
    transformers_file,
)
from inference.artifacts.model_info import ModelInfo, Task, first_count
from inference.artifacts.resolve import MAX_JSON_BYTES, read_json
from inference.artifacts.source import Origin, Source, SourceFile, read
from inference.errors import PermanentError

MAX_HEADER_BYTES = 100_000_000  # The format's own limit.
MAX_LABELS = 10_000
ADDED_TOKENS_BYTES = 2 << 20  # They come first in tokenizer.json.
PLAIN_VOCABULARIES = ("tokenizer.json", "tekken.json", "vocab.json", "vocab.txt")
IMAGE_PROCESSORS = ("preprocessor_config.json", "processor_config.json")
EXPERT_COUNTS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
# How quantized checkpoints name several weights packed into each integer, and what scales them.
PACKED = (".weight", ".qweight", ".weight_packed", "_blocks")
SCALES = re.compile(r"[._](scales?|scale_inv|scale_2|absmax|quant_map|qzeros)$|\.quant_state\.")


def describe_pretrained(source: Source, origin: Origin) -> ModelInfo:
    config = read_json(origin, source["config.json"])
    _refuse_remote_code(config)
    _refuse_remote_tokenizer(source, origin, config)
    architecture, task = _architecture(config)
    # A nested config, such as Gemma 3's, may list only what differs from the defaults.
    nested = _section(config, "text_config")
    text = config_defaults(_name(nested.get("model_type"))) | config | nested
    quantization = _section(config, "quantization_config") or _section(text, "quantization_config")
    weights = [file for file in source.files if file.name.endswith(".safetensors")]
    tensors, template = read_tensors(source, origin), chat_template_of(source, origin)
    has_token = partial(_has_token, source, origin)
    heads = first_count(text, "num_attention_heads", "n_head", "encoder_attention_heads") or 1
    return ModelInfo(
        architecture=architecture,
        task=task,
        num_parameters=sum(_tensor_parameters(*each, quantization) for each in tensors),
        weights_bytes=sum(file.size for file in weights),
        context_length=first_count(text, "max_position_embeddings", "n_positions") or None,
        has_chat_template=bool(template),
        kv_bytes_per_token=_kv_bytes_per_token(text, heads) if task == "generate" else 0,
        attention_heads=heads,
        labels=_labels(config) if task == "classify" else (),
        quantized_as=_quant_method(config, quantization),
        lora_parameters_per_rank=_lora_parameters_per_rank(text, heads),
        model_type=_name(config.get("model_type")),
        has_experts=first_count(text, *EXPERT_COUNTS) > 1,
        reads_images=bool(_section(config, "vision_config"))
        and any(name in source for name in IMAGE_PROCESSORS),
        needs_packages=_needed_packages(source, config),
        tool_format=tool_format(template, has_token),
        reasoning_format=reasoning_format(template, has_token),
    )


def _section(config: dict[str, Any], key: str) -> dict[str, Any]:
    value = config.get(key)
    return value if isinstance(value, dict) else {}


def _name(value: object) -> str:
    """It is a stranger's text, and goes into refusals."""
    return value if isinstance(value, str) and re.fullmatch(r"[\w-]{1,60}", value) else "unknown"


def _quant_method(config: dict[str, Any], quantization: dict[str, Any]) -> str | None:
    if quantization.get("load_in_4bit") or quantization.get("load_in_8bit"):
        return "bitsandbytes"
    if "quant_method" not in quantization and "bits" in _section(config, "quantization"):
        return "mlx"
    return _name(quantization.get("quant_method")) if quantization else None


def _needed_packages(source: Source, config: dict[str, Any]) -> tuple[str, ...]:
    parts = (_name(_section(config, key).get("model_type")) for key in config)
    needs = {
        "sentencepiece": not any(name in source for name in PLAIN_VOCABULARIES),
        "timm": any(
            auto_classes("MODEL_MAPPING_NAMES").get(part, "").startswith("Timm") for part in parts
        ),
    }
    return tuple(package for package, is_needed in needs.items() if is_needed)


def _has_token(source: Source, origin: Origin, token: str) -> bool:
    return any(
        f'"{token}"'.encode() in read(origin, source[name], 0, ADDED_TOKENS_BYTES)
        for name in ("tokenizer_config.json", "tokenizer.json")
        if name in source
    )


def _architecture(config: dict[str, Any]) -> tuple[str, Task]:
    names = config.get("architectures")
    name = names[0] if isinstance(names, list) and names else None
    if not isinstance(name, str) or not name.isidentifier() or len(name) > 100:
        raise PermanentError(
            "config.json names no architecture; save the model with save_pretrained."
        )
    if name.endswith("ForSequenceClassification"):
        return name, "classify"
    has_parts = "text_config" in config or "vision_config" in config
    wraps_decoder = name.endswith("ForConditionalGeneration") and has_parts
    is_decoder = name.endswith(("ForCausalLM", "LMHeadModel")) or wraps_decoder
    if is_decoder and not config.get("is_encoder_decoder"):
        return name, "generate"
    raise PermanentError(
        f"{name} is neither a causal text generator nor a sequence classifier; submit one of those."
    )


def _refuse_remote_code(config: dict[str, Any]) -> None:
    # Many repos keep `auto_map` after transformers has adopted their architecture.
    custom = "auto_map" in config and not _is_built_in(str(config.get("model_type")))
    hub_kernel = any("_implementation" in key and "/" in str(config[key]) for key in config)
    if custom or hub_kernel:
        raise PermanentError(
            "The model needs remote code, which is never run here; submit an architecture that"
            " transformers has built in, or a GGUF file."
        )


def _refuse_remote_tokenizer(source: Source, origin: Origin, config: dict[str, Any]) -> None:
    if "tokenizer_config.json" not in source:
        return
    settings = read_json(origin, source["tokenizer_config.json"])
    classes = settings.get("auto_map")
    is_custom = classes.get("AutoTokenizer") if isinstance(classes, dict) else classes
    names = {
        str(config.get("model_type")),
        str(settings.get("tokenizer_class")).removesuffix("Fast"),
    }
    if is_custom and not names & tokenizer_names():
        raise PermanentError(
            "The model's tokenizer needs remote code, which is never run here; submit it with one"
            " that transformers has built in, or as a GGUF file."
        )


def _is_built_in(model_type: str) -> bool:
    """Searches transformers' table of model types as text, since importing it loads torch."""
    tables = transformers_file("models/auto")
    entry = f'("{model_type}", "'.encode(errors="replace")
    return any(entry in table.read_bytes() for table in tables.glob("*.py"))


def read_tensors(source: Source, origin: Origin) -> list[tuple[str, Any]]:
    """The name of each of a model's tensors, with its `dtype` and `shape`."""
    weights = [file for file in source.files if file.name.endswith(".safetensors")]
    with ThreadPoolExecutor(8) as pool:
        headers = pool.map(partial(read_header, origin), weights)
        return [each for header in headers for each in header.items()]


def read_header(origin: Origin, file: SourceFile) -> dict[str, Any]:
    damaged = PermanentError(f"{file.name} is damaged or incomplete; upload it again.")
    length = int.from_bytes(read(origin, file, 0, 8), "little")
    if length > min(MAX_HEADER_BYTES, file.size - 8):
        raise damaged
    try:
        tensors = json.loads(read(origin, file, 8, length))
        tensors.pop("__metadata__", None)
        size = 8 + length + max(tensor["data_offsets"][1] for tensor in tensors.values())
        tensors = {
            name: {"dtype": str(tensor["dtype"]), "shape": [int(size) for size in tensor["shape"]]}
            for name, tensor in tensors.items()
        }
        count = sum(math.prod(tensor["shape"]) for tensor in tensors.values())
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise damaged from None
    if size != file.size or not 0 <= count <= 8 * size:
        raise damaged
    return tensors


def _tensor_parameters(name: str, tensor: dict[str, Any], quantization: dict[str, Any]) -> int:
    count = math.prod(tensor["shape"])
    if quantization and SCALES.search(name):
        return 0
    width = {"I32": 32, "U32": 32, "U8": 8}.get(tensor["dtype"])
    if quantization and width and name.endswith(PACKED):
        return count * width // _bits(quantization)
    # Wide integers and booleans are buffers, such as position ids and masks.
    return 0 if tensor["dtype"] in ("I64", "I32", "BOOL") else count


def _bits(quantization: dict[str, Any]) -> int:
    groups = _section(quantization, "config_groups")
    stated = (first_count(_section(_section(groups, key), "weights"), "num_bits") for key in groups)
    return first_count(quantization, "bits") or next(stated, 0) or 4


def _kv_bytes_per_token(config: dict[str, Any], heads: int) -> int:
    layers = first_count(config, "num_hidden_layers", "n_layer")
    width = first_count(config, "head_dim") or first_count(config, "hidden_size", "n_embd") // heads
    # Some of Gemma 4's layers have wider heads than the others.
    unusual = _section(config, "per_layer_config")
    widths = (first_count(_section(unusual, layer), "head_dim") for layer in unusual)
    width = max(width, first_count(config, "global_head_dim"), *widths)
    values = 2 * (first_count(config, "num_key_value_heads") or heads) * width
    if latent := first_count(config, "kv_lora_rank"):  # All heads share one compressed entry.
        values = max(values, latent + first_count(config, "qk_rope_head_dim"))
    return 2 * layers * values


def _lora_parameters_per_rank(config: dict[str, Any], heads: int) -> int:
    """The inputs and outputs of four attention and three feed-forward layers in each block."""
    hidden = first_count(config, "hidden_size", "n_embd")
    width = first_count(config, "head_dim") or hidden // heads
    attention = 4 * hidden + 2 * width * (
        heads + (first_count(config, "num_key_value_heads") or heads)
    )
    feed_forward = 3 * (hidden + (first_count(config, "intermediate_size") or 4 * hidden))
    return first_count(config, "num_hidden_layers", "n_layer") * (attention + feed_forward)


def chat_template_of(source: Source, origin: Origin) -> str:
    template: object = None
    if "chat_template.jinja" in source:
        content = read(origin, source["chat_template.jinja"], 0, MAX_JSON_BYTES)
        template = content.decode("utf-8-sig", errors="replace")
    elif "tokenizer_config.json" in source:
        template = read_json(origin, source["tokenizer_config.json"]).get("chat_template")
    if not template and "chat_template.json" in source:
        template = read_json(origin, source["chat_template.json"]).get("chat_template")
    if isinstance(template, list):
        named = (each for each in template if isinstance(each, dict))
        template = next(
            (each.get("template") for each in named if each.get("name") == "default"), ""
        )
    return str(template or "").replace("\r\n", "\n").strip()


def _labels(config: dict[str, Any]) -> tuple[str, ...]:
    names = _section(config, "id2label")
    count = min(len(names) or first_count(config, "num_labels") or 2, MAX_LABELS)
    return tuple(str(names.get(str(index), f"LABEL_{index}")) for index in range(count))
