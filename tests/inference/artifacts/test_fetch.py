import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from inference.artifacts.disk import remove_folder
from inference.artifacts.fetch import fetch
from inference.artifacts.resolve import resolve
from inference.errors import PermanentError, RetryableError
from tests.inference.artifacts.conftest import COMMIT
from tests.inference.artifacts.models import CONFIG, model_files, read_folder, write_folder

MEBIBYTE = 1 << 20


@pytest.fixture
def source(hub):
    hub.files = model_files(parameters=MEBIBYTE)
    return resolve("owner/model")


@pytest.fixture
def target(tmp_path):
    return tmp_path / "work" / "fetched"


def test_files_arrive_with_rising_progress(hub, source, target):
    calls = []
    fetch(source, target, progress=lambda *counts: calls.append(counts))
    assert read_folder(target) == hub.files
    assert calls == sorted(calls)
    assert (calls[0], calls[-1]) == ((0, source.size), (source.size, source.size))


def test_a_template_in_a_json_file_of_its_own_is_put_where_tokenizers_look(hub, target):
    apart = {"tokenizer_config.json": b"{}", "chat_template.json": b'{"chat_template": "{{ 1 }}"}'}
    hub.files = model_files() | apart
    fetch(resolve("owner/model"), target)
    assert (target / "chat_template.jinja").read_text() == "{{ 1 }}"


@pytest.mark.parametrize("ignores_range", [False, True])
def test_a_broken_download_resumes(hub, source, target, ignores_range):
    hub.cut_after = 2 * MEBIBYTE
    with pytest.raises(RetryableError):
        fetch(source, target)
    hub.cut_after, hub.ignores_range = None, ignores_range
    done = []
    fetch(source, target, progress=lambda count, _: done.append(count))
    assert (done[0], done[-1]) == (2 * MEBIBYTE, source.size)
    assert read_folder(target) == hub.files


def test_a_large_file_is_fetched_in_ranges(hub, source, target, monkeypatch):
    monkeypatch.setattr("inference.artifacts.hub.RANGE_BYTES", 3 * MEBIBYTE)
    fetch(source, target)
    assert max(stop - start for _, start, stop in hub.downloads) == 3 * MEBIBYTE
    assert read_folder(target) == hub.files


def test_a_damaged_download_is_thrown_away(hub, source, target):
    hub.garbles = True
    with pytest.raises(RetryableError, match="damaged"):
        fetch(source, target)
    assert read_folder(target) == {}


def test_racing_fetches_download_each_file_once(hub, source, target):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: fetch(source, target), range(4)))
    assert len(hub.downloads) == len(hub.files)
    assert read_folder(target) == hub.files


def test_the_hub_cache_is_linked_and_outlives_the_arenas_folder(hub, source, target, tmp_path):
    snapshot = tmp_path / "hub-cache" / "models--owner--model" / "snapshots" / COMMIT
    write_folder(snapshot, hub.files)
    fetch(source, target)
    assert hub.downloads == []
    assert (target / "model.safetensors").samefile(snapshot / "model.safetensors")
    remove_folder(target)
    assert read_folder(snapshot) == hub.files


def test_a_model_too_big_for_the_disk_is_refused_at_once(hub, source, target, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=501_000_000))
    with pytest.raises(PermanentError, match="needs 4 MB of disk and 1 MB is free"):
        fetch(source, target)
    assert hub.downloads == []


def test_saving_over_a_submitted_folder_leaves_the_fetched_copy(tmp_path, target):
    folder = write_folder(tmp_path / "checkpoint", model_files())
    fetch(resolve(str(folder), allow_folder=True), target)
    write_folder(folder, model_files(2000))
    assert read_folder(target) == model_files()


def test_a_folder_that_changed_since_it_was_submitted_is_refused(tmp_path, target):
    folder = write_folder(tmp_path / "checkpoint", model_files())
    source = resolve(str(folder), allow_folder=True)
    write_folder(folder, model_files(2000))
    with pytest.raises(PermanentError, match="changed"):
        fetch(source, target)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it_is_stored_as_engines_read_it(tmp_path, target, encoding):
    files = model_files() | {"config.json": json.dumps(CONFIG).encode(encoding)}
    folder = write_folder(tmp_path / "checkpoint", files)
    fetch(resolve(str(folder), allow_folder=True), target)
    assert read_folder(target) == model_files()
    assert read_folder(folder) == files
