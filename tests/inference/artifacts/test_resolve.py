import pytest

from inference.artifacts.fetch import fetch
from inference.artifacts.inspection.models import inspect_model
from inference.artifacts.resolve import resolve
from inference.errors import PermanentError, RetryableError
from tests.inference.artifacts.conftest import COMMIT
from tests.inference.artifacts.models import model_files, sharded, weights, without, write_folder

NO_WEIGHTS = without(model_files(), "model.safetensors")
GGUF_FILES = {"m-Q4_K_M.gguf": b"4", "m-Q6_K.gguf": b"6", "README.md": b""}


def names(source):
    return sorted(file.name for file in source.files)


def test_a_branch_is_pinned_and_only_needed_files_are_listed(hub):
    extras = ["pytorch_model.bin", "modeling.py", "onnx/model.onnx", "consolidated.safetensors"]
    hub.files |= dict.fromkeys(extras, b"x")
    source = resolve("owner/model")
    assert source.revision == COMMIT
    assert names(source) == sorted(model_files())
    assert source.size == sum(map(len, model_files().values()))


def test_shards_are_those_that_the_index_names(hub):
    hub.files = sharded("a.safetensors", "b.safetensors")
    hub.files |= {f"{name}.safetensors": weights() for name in ("a", "b", "stale")}
    source = resolve("owner/model")
    assert "stale.safetensors" not in names(source)
    assert inspect_model(source, task="generate").num_parameters == 2000


@pytest.mark.parametrize(
    ("files", "options", "advice"),
    [
        (model_files(), {"repo": "owner/absent"}, "not found on the hub; check its spelling"),
        (model_files(), {"repo": "https://example.org/a/b"}, "write it as owner/model"),
        (model_files(), {"revision": "v9"}, "no revision 'v9'"),
        (model_files(), {"token": "hf_é\nx"}, "paste it again"),
        (NO_WEIGHTS | {"pytorch_model.bin": b""}, {}, "only pickles"),
        (NO_WEIGHTS, {}, "no model.safetensors"),
        (without(model_files(), "config.json"), {}, "no config.json"),
        (without(model_files(), "tokenizer.json"), {}, "no tokenizer"),
        (sharded("a.safetensors"), {}, "'a.safetensors' is part of the weights but is missing"),
        (sharded("a.bin") | {"a.bin": b""}, {}, "only safetensors"),
        (sharded("../a.safetensors") | {"../a.safetensors": b""}, {}, "out of the model's folder"),
        (sharded("/a.safetensors"), {}, "out of the model's folder"),
        (GGUF_FILES, {}, "submit the type gguf"),
        (GGUF_FILES, {"gguf_file": "m.gguf"}, "one of m-Q4_K_M.gguf, m-Q6_K.gguf"),
        (GGUF_FILES, {"gguf_file": "../m.gguf"}, "out of the model's folder"),
        (model_files(), {"gguf_file": "m.gguf"}, "no GGUF file"),
        ({"m-00002-of-00002.gguf": b""}, {"gguf_file": "m-00002-of-00002.gguf"}, "a later part"),
    ],
)
def test_a_bad_submission_gets_one_useful_sentence(hub, files, options, advice):
    hub.files = files
    with pytest.raises(PermanentError, match=advice) as refusal:
        resolve(**{"repo": "owner/model"} | options)
    assert str(refusal.value).endswith(".")
    assert ". " not in str(refusal.value)


def test_only_the_chosen_gguf_file_is_listed(hub):
    hub.files = GGUF_FILES
    assert names(resolve("owner/model", gguf_file="m-Q6_K.gguf")) == ["m-Q6_K.gguf"]


def test_a_split_gguf_file_brings_its_parts(hub):
    parts = [f"Q8/m-0000{part}-of-00002.gguf" for part in (1, 2)]
    hub.files = GGUF_FILES | dict.fromkeys(parts, b"x")
    assert names(resolve("owner/model", gguf_file=parts[0])) == parts


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_struggling_hub_is_a_passing_fault(hub, status):
    hub.status = status
    with pytest.raises(RetryableError, match=str(status)):
        resolve("owner/model")


def test_an_unreachable_hub_is_a_passing_fault(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(RetryableError, match="could not be reached"):
        resolve("owner/model")


def test_one_submitters_token_does_not_open_a_gate_for_the_next(hub, tmp_path):
    hub.gate_token = "hf_alice"
    fetch(resolve("owner/model", token=" hf_alice\n"), tmp_path / "model", token="hf_alice")
    with pytest.raises(PermanentError, match="is gated"):
        resolve("owner/model")


def test_the_operators_own_token_is_never_sent(hub, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", "hf_operator")
    source = resolve("owner/model", token="")
    inspect_model(source, task="generate")
    fetch(source, tmp_path / "model")
    assert set(hub.authorizations) == {None}


def test_a_folder_is_only_for_operators(tmp_path):
    with pytest.raises(PermanentError, match="Only operators"):
        resolve(str(write_folder(tmp_path, model_files())))


@pytest.mark.parametrize("name", ["absent", "config.json", "nul\0"])
def test_a_path_that_is_no_folder_is_refused(tmp_path, name):
    with pytest.raises(PermanentError, match="not a readable folder"):
        resolve(f"{write_folder(tmp_path, model_files())}/{name}", allow_folder=True)


def test_a_hub_name_never_means_a_folder(hub, tmp_path, monkeypatch):
    write_folder(tmp_path / "owner" / "model", model_files())
    monkeypatch.chdir(tmp_path)
    assert resolve("owner/model", allow_folder=True).revision == COMMIT


def test_the_key_changes_with_the_weights_and_the_quantization(tmp_path):
    first = resolve(str(write_folder(tmp_path, model_files())), allow_folder=True)
    assert resolve(f"{tmp_path}/", allow_folder=True).artifact_key("") == first.artifact_key()
    second = resolve(str(write_folder(tmp_path, model_files(2000))), allow_folder=True)
    assert len({first.artifact_key(), first.artifact_key("int8"), second.artifact_key()}) == 3
