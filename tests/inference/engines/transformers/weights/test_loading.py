import json
import os
from pathlib import Path
from pydoc_data.topics import topics

import pytest
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForSequenceClassification

from inference.engines.transformers.errors import UnusableModel
from inference.engines.transformers.quantize import quantize, weights_bytes
from inference.engines.transformers.weights.loading import load_model, load_tokenizer
from tests.inference.engines.transformers.tiny import (
    DEVICE,
    Bench,
    greedy_reference,
    logits_of,
    prompt_of,
    save,
    tiny_model,
    tokens_of,
)
from tests.support import CHAT_MODEL


def load(folder, task="generate"):
    return load_model(folder, task, torch.float32, DEVICE)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def point_index_at_a_pickle(folder):
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "weights.bin"}}')


@pytest.fixture
def folder(tmp_path):
    return save(tiny_model(), tmp_path / "model")


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda f: (f / "config.json").write_text("{"), "no readable config.json"),
        (lambda f: (f / "config.json").write_text("[]"), "names no model_type"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "pickles are never"),
        (point_index_at_a_pickle, "keeps weights in weights.bin"),
        (lambda f: edit_config(f, transformers_weights="adapter_model.bin"), "keeps weights in"),
        (lambda f: edit_config(f, model_type="own", auto_map={}), "needs its own code"),
        (lambda f: edit_config(f, model_type="own"), "does not know own"),
        (lambda f: edit_config(f, model_type="vit"), "not a text generator"),
        (lambda f: edit_config(f, num_hidden_layers=3), "layers.2.* is missing"),
        (lambda f: os.truncate(f / "model.safetensors", 5000), "could not be loaded"),
    ],
)
def test_an_unusable_folder_gets_one_sentence(folder, damage, reason):
    damage(folder)
    with pytest.raises(UnusableModel, match=reason) as refusal:
        load(folder)
    assert "\n" not in str(refusal.value)


def test_a_generator_is_not_given_a_random_head_to_classify_with(folder):
    with pytest.raises(UnusableModel, match="not those of a sequence classifier"):
        load(folder, "classify")


def test_a_folder_without_a_tokenizer_is_refused(tmp_path):
    tiny_model("gpt2").save_pretrained(tmp_path)
    with pytest.raises(UnusableModel, match="tokenizer"):
        load_tokenizer(tmp_path)


def test_code_in_the_folder_is_not_run(folder):
    (folder / "own.py").write_text("raise SystemExit('it ran')")
    edit_config(folder, auto_map={"AutoConfig": "own.A", "AutoModelForCausalLM": "own.B"})
    assert type(load(folder)).__name__ == "LlamaForCausalLM"


def test_no_kernel_comes_from_the_hub_or_is_planned_for_each_length(folder):
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert not load(folder).use_kernels
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(
    "wish",
    [
        {"attn_implementation": "flash_attention_2"},
        {"attn_implementation": "someone/attention"},
        {"experts_implementation": "sonicmoe"},
    ],
)
def test_a_kernel_that_the_config_asks_for_is_ignored(tmp_path, monkeypatch, wish):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    model = tiny_model("mixtral")
    edit_config(save(model, tmp_path), **wish)
    before, after = (logits_of(each, prompt_of(20)) for each in (model, load(tmp_path)))
    assert torch.allclose(after, before, atol=1e-3)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "mixtral", "mamba"])
def test_a_quantized_model_is_smaller_close_and_served(tmp_path, kind):
    model, small = tiny_model(kind, initializer_range=0.1), tmp_path / "small"
    quantize(save(model, tmp_path / "model"), small)
    assert weights_bytes(small) < weights_bytes(tmp_path / "model")
    quantized = load(small)
    before, after = (logits_of(each, prompt_of(20)) for each in (model, quantized))
    assert 0 < (after - before).norm() < 0.1 * before.norm()
    expected = greedy_reference(quantized, prompt_of(20), 5)
    assert tokens_of(Bench(quantized).generate(prompt_of(20), 5)) == [expected]


def test_a_classifier_is_quantized_with_its_head(tmp_path):
    model = tiny_model("bert", AutoModelForSequenceClassification, initializer_range=0.1)
    quantize(save(model, tmp_path / "model"), tmp_path / "small")
    after = logits_of(load(tmp_path / "small", "classify"), prompt_of(20))
    assert torch.allclose(after, logits_of(model, prompt_of(20)), atol=0.05)


def test_quantizing_overwrites_nothing(folder):
    with pytest.raises(UnusableModel, match="not empty"):
        quantize(folder, folder)


@pytest.mark.real_model
def test_int8_keeps_a_real_models_perplexity(tmp_path):
    source = Path(snapshot_download(CHAT_MODEL, allow_patterns=["*.json", "*.safetensors"]))
    quantize(source, tmp_path)
    assert weights_bytes(tmp_path) < 0.65 * weights_bytes(source)
    assert {file.suffix for file in tmp_path.iterdir()} <= {".json", ".jinja", ".safetensors"}
    text = topics["execmodel"][:1500]  # English prose that comes with Python.
    tokens = torch.tensor([load_tokenizer(tmp_path).encode(text)], device=DEVICE)
    before, after = (load(f)(tokens, labels=tokens).loss.exp() for f in (source, tmp_path))
    assert after < 1.03 * before
