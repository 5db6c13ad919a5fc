import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.artifacts.inspection.adapters import (
    MAX_RANK,
    AdapterConfig,
    inspect_adapter,
    parse_adapter_config,
    read_adapter_config,
)
from inference.artifacts.inspection.models import inspect_model
from inference.artifacts.resolve import resolve
from inference.errors import PermanentError
from tests.inference.artifacts.models import (
    LAYER,
    adapter_files,
    base_files,
    without,
    write_folder,
)

WEIGHTS = "adapter_model.safetensors"


@pytest.fixture
def inspect(tmp_path):
    def run(files, base=None):
        folders = (
            write_folder(tmp_path / "a", files),
            write_folder(tmp_path / "b", base or base_files()),
        )
        return inspect_adapter(*(resolve(str(each), allow_folder=True) for each in folders))

    return run


def test_an_adapter_is_described_from_its_headers(inspect):
    info = inspect(adapter_files(rank=MAX_RANK))
    assert (info.rank, info.num_parameters) == (MAX_RANK, MAX_RANK * (32 + 64))


def test_only_an_adapters_own_files_are_taken_from_the_hub(hub):
    hub.files = adapter_files("owner/base", revision="v2") | {"training_args.bin": b"pickle"}
    source = resolve("owner/model")
    assert [file.name for file in source.files] == ["adapter_config.json", WEIGHTS]
    config = read_adapter_config(source)
    assert (config.base_model_name_or_path, config.revision) == ("owner/base", "v2")


def test_an_adapter_on_the_hub_cannot_name_a_folder_of_the_server(hub, tmp_path):
    hub.files = adapter_files(write_folder(tmp_path / "private", base_files()))
    with pytest.raises(PermanentError, match="folder on its author's machine"):
        read_adapter_config(resolve("owner/model"))


def test_a_merged_model_with_its_adapter_left_beside_it_is_a_whole_model(hub):
    hub.files |= adapter_files()
    assert not resolve("owner/model").is_adapter


def test_an_adapter_is_not_taken_for_a_whole_model(hub):
    hub.files = adapter_files()
    with pytest.raises(PermanentError, match="This is an adapter"):
        inspect_model(resolve("owner/model"), task="classify")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (without(adapter_files(), WEIGHTS) | {"adapter_model.bin": b""}, "only pickles"),
        (without(adapter_files(), WEIGHTS), f"has no {WEIGHTS}"),
        (without(adapter_files(), "adapter_config.json"), "has no adapter_config.json"),
        (adapter_files() | {WEIGHTS: adapter_files()[WEIGHTS][:-1]}, "damaged"),
        (adapter_files() | {"adapter_config.json": b"{"}, "not valid JSON"),
        (adapter_files(base_model_name_or_path=None), "no valid base_model_name_or_path"),
        (adapter_files(rank=MAX_RANK + 1), "rank is 65, and at most 64"),
        (adapter_files(rank_pattern={"k_proj": 128}), "rank is 128"),
        (adapter_files(r=8), "not a pair of matrices of rank 8"),
        (adapter_files(alpha_pattern={"(.*)*x": 1}), "no valid alpha_pattern"),
        (adapter_files(shape=(32, 48)), "is 32×48, which is not that layer's shape"),
        (adapter_files(shape=(64, 32)), "not that layer's shape"),
        (adapter_files(layer=LAYER.replace("0", "7")), "base has no layer model.layers.7"),
        (adapter_files(layer=LAYER.removeprefix("model.")), "base has no layer layers.0"),
        (adapter_files(layer="lm_head"), "only LoRA on attention"),
        (adapter_files(layer="model.visual.blocks.0.attn.qkv"), "no layer that text passes"),
        (adapter_files(peft_type="IA3"), "Only LoRA"),
        (adapter_files(task_type="SEQ_CLS"), "not trained to generate"),
        (adapter_files(use_dora=True), "use_dora"),
        (adapter_files(bias="all"), "bias"),
        (adapter_files(modules_to_save=["embed_tokens"]), "modules_to_save"),
        (adapter_files(init_lora_weights="pissa"), "init_lora_weights"),
    ],
)
def test_a_bad_adapter_fails_in_one_sentence(inspect, files, cause):
    with pytest.raises(PermanentError, match=cause) as refusal:
        inspect(files)
    assert ". " not in str(refusal.value)


@pytest.mark.parametrize(
    "layer",
    [
        {"qweight": np.zeros((8, 32), np.int32)},
        {"qweight": np.zeros((64, 4), np.int32)},
        {"weight_packed": np.zeros((32, 8), np.int32)},
        {"weight": np.zeros((1024, 1), np.uint8)},
        {"weight_int8": np.zeros((32, 64), np.int8)},
    ],
)
def test_shapes_are_checked_against_a_quantized_base(inspect, layer):
    assert inspect(adapter_files(), base_files(layer)).rank == 4
    with pytest.raises(PermanentError, match="shape"):
        inspect(adapter_files(shape=(32, 48)), base_files(layer))


@pytest.mark.parametrize(("template", "is_own"), [(b"{{ messages }}\r\n", False), (b"Hi", True)])
def test_a_chat_template_is_the_adapters_own_if_it_differs(inspect, template, is_own):
    files = adapter_files() | {"chat_template.jinja": template}
    assert inspect(files).has_own_chat_template is is_own


TEXT = st.text("q_0.^\\(*é\0")
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | TEXT


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from([*AdapterConfig.model_fields, "bias", "task_type", "init_lora_weights"]),
    SCALARS | st.lists(SCALARS) | st.dictionaries(TEXT, SCALARS),
)
def test_any_setting_is_refused_or_leaves_a_rank_that_can_be_served(name, value):
    config = json.loads(adapter_files()["adapter_config.json"]) | {name: value}
    with suppress(PermanentError):
        assert 0 < parse_adapter_config(config).rank_of(LAYER) <= MAX_RANK
