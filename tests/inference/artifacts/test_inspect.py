import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.artifacts.inspection.models import inspect_model
from inference.artifacts.model_info import format_parameters
from inference.artifacts.resolve import resolve
from inference.errors import PermanentError
from tests.inference.artifacts.models import CONFIG, gguf_bytes, model_files, weights, write_folder

CLASSIFIER = ["BertForSequenceClassification"]


@pytest.fixture(scope="module")
def inspect(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")

    def run(files, task="generate"):
        write_folder(folder, files)
        gguf_file = "m.gguf" if "m.gguf" in files else None
        source = resolve(str(folder), gguf_file=gguf_file, allow_folder=True)
        return inspect_model(source, task=task)

    return run


@pytest.fixture(scope="module")
def gguf_file(tmp_path_factory):
    return gguf_bytes(tmp_path_factory.mktemp("gguf"))


def test_a_hub_model_is_described_without_downloading_its_weights(hub):
    hub.files = model_files(parameters=250_000)
    info = inspect_model(resolve("owner/model"), task="generate")
    assert (info.architecture, info.num_parameters) == ("LlamaForCausalLM", 250_000)
    assert (info.context_length, info.has_chat_template) == (512, True)
    assert info.kv_bytes_per_token == 256
    assert sum(stop - start for _, start, stop in hub.downloads) < 1000


@pytest.mark.parametrize(
    ("count", "text"),
    [
        (22_247_282_688, "22B"),
        (134_515_008, "135M"),
        (1_711_376_384, "1.7B"),
        (8_030_261_248, "8B"),
        (999_900_000, "1B"),
        (12, "12"),
    ],
)
def test_model_size(count, text):
    assert format_parameters(count) == text


def test_buffers_are_not_parameters_and_packed_weights_are_unpacked(inspect):
    extras = {"position_ids": np.arange(512), "layer.qweight": np.zeros(10, np.int32)}
    files = model_files(quantization_config={"quant_method": "awq", "bits": 4})
    info = inspect(files | {"model.safetensors": weights(**extras)})
    assert (info.num_parameters, info.quantized_as) == (1080, "awq")


@pytest.mark.parametrize(
    ("template", "tokens", "formats"),
    [
        ("{{ tools }}<tool_call><think></think>", [], ("hermes", None)),
        ("<tool_call>", [], (None, None)),
        ("{{ tools }}<tool_call><parameter=", ["<tool_call>"], ("qwen3_xml", None)),
        ("{{ tools }}<|channel|>", ["<|channel|>"], ("openai", "openai_gptoss")),
        ("{{ tools }}<|start_header_id|>ipython", ["<|python_tag|>"], ("llama3_json", None)),
        ("{{ tools }}<|start_header_id|>ipython", [], (None, None)),
    ],
)
def test_formats_come_from_the_template_if_the_tokenizer_has_their_tokens(
    inspect, template, tokens, formats
):
    files = {
        "tokenizer_config.json": json.dumps({"chat_template": template}).encode(),
        "tokenizer.json": json.dumps({"added_tokens": [{"content": t} for t in tokens]}).encode(),
    }
    info = inspect(model_files() | files)
    assert (info.tool_format, info.reasoning_format) == formats


def test_a_model_says_which_packages_it_needs(tmp_path):
    files = model_files(vision_config={"model_type": "gemma3n_vision"})
    files["tokenizer.model"] = files.pop("tokenizer.json")
    source = resolve(str(write_folder(tmp_path, files)), allow_folder=True)
    assert inspect_model(source, task=None).needs_packages == ("sentencepiece", "timm")


def test_a_classifiers_labels_are_in_the_order_of_its_logits(inspect):
    info = inspect(model_files(architectures=CLASSIFIER, id2label={"1": "bad", "0": "ok"}), None)
    assert (info.task, info.labels, info.kv_bytes_per_token) == ("classify", ("ok", "bad"), 0)


def test_code_for_an_architecture_that_is_built_in_is_ignored(inspect):
    assert inspect(model_files(auto_map={"AutoModel": "own.Model"})).task == "generate"


@pytest.mark.parametrize(
    ("config", "task", "advice"),
    [
        ({"model_type": "own", "auto_map": {"AutoModel": "own.Model"}}, None, "remote code"),
        ({"_attn_implementation_internal": "owner/kernel"}, None, "remote code"),
        ({"architectures": ["BertForMaskedLM"]}, None, "neither"),
        ({"architectures": ["T5ForConditionalGeneration"]}, "generate", "neither"),
        ({"architectures": CLASSIFIER}, "generate", "not a text generator"),
        ({}, "classify", "not a classifier"),
        ({"architectures": None}, None, "names no architecture"),
    ],
)
def test_the_wrong_kind_of_model_is_refused(inspect, config, task, advice):
    with pytest.raises(PermanentError, match=advice):
        inspect(model_files(**config), task)


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs", weights()[:-1]], ids=len)
def test_damaged_weights_are_refused(inspect, content):
    with pytest.raises(PermanentError, match="damaged"):
        inspect(model_files() | {"model.safetensors": content})


@pytest.mark.parametrize("content", [b"{", b"[]", b"[" * 100_000, b"\xff"], ids=len)
def test_a_broken_config_is_refused(inspect, content):
    with pytest.raises(PermanentError, match=r"config\.json is not"):
        inspect(model_files() | {"config.json": content})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it_reads_like_a_clean_one(inspect, encoding):
    saved = json.dumps(CONFIG, indent=2).replace("\n", "\r\n").encode(encoding)
    assert inspect(model_files() | {"config.json": saved}) == inspect(model_files())


def test_gguf_metadata(inspect, gguf_file):
    info = inspect({"m.gguf": gguf_file})
    assert (info.architecture, info.num_parameters, info.quantized_as) == ("llama", 256, "Q8_0")
    assert (info.context_length, info.has_chat_template, info.kv_bytes_per_token) == (
        512,
        True,
        256,
    )


def test_a_gguf_embedding_model_is_refused(inspect, tmp_path):
    with pytest.raises(PermanentError, match="not a text generator"):
        inspect({"m.gguf": gguf_bytes(tmp_path, causal=False)})


@given(st.integers(64, 700))
@settings(max_examples=30)
def test_a_gguf_file_cut_short_is_refused(inspect, gguf_file, lost):
    with pytest.raises(PermanentError, match="incomplete"):
        inspect({"m.gguf": gguf_file[:-lost]})


@given(st.integers(0, 500), st.binary(min_size=1, max_size=8), st.booleans())
def test_a_garbled_header_is_described_or_refused(inspect, gguf_file, offset, noise, is_gguf):
    name, content = ("m.gguf", gguf_file) if is_gguf else ("model.safetensors", weights())
    garbled = content[:offset] + noise + content[offset + len(noise) :]
    with suppress(PermanentError):
        assert inspect(model_files() | {name: garbled}).num_parameters <= 8 * len(content)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)
KEYS = st.sampled_from([*CONFIG, "text_config", "quantization_config", "auto_map", "head_dim"])


@given(st.dictionaries(KEYS, JSON, max_size=3))
def test_any_config_is_described_or_refused(inspect, config):
    with suppress(PermanentError):
        assert inspect(model_files(**config)).kv_bytes_per_token >= 0


def test_a_nested_config_gets_the_defaults_that_transformers_gives_it(inspect):
    text = {"model_type": "gemma3_text", "hidden_size": 2560, "num_hidden_layers": 34}
    config = {"architectures": ["Gemma3ForConditionalGeneration"], "text_config": text}
    info = inspect(model_files() | {"config.json": json.dumps(config).encode()})
    assert (info.attention_heads, info.kv_bytes_per_token) == (8, 34 * 4 * 256 * 2 * 2)


@pytest.mark.parametrize("extra", [{}, {"preprocessor_config.json": b"{}"}])
def test_images_are_read_only_with_the_files_that_prepare_them(hub, extra):
    hub.files = model_files(vision_config={"depth": 1}) | extra
    assert inspect_model(resolve("owner/model"), task="generate").reads_images is bool(extra)
