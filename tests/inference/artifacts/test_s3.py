import os
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from inference.artifacts.s3 import PART_BYTES, S3Store
from inference.errors import PermanentError, RetryableError
from tests.services.processes import free_ports
from tests.services.seaweedfs import BUCKET, seaweedfs

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(server, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return server.client()


@pytest.fixture
def root():
    return uuid.uuid4().hex


@pytest.fixture
def store(s3, root, tmp_path):
    return S3Store(f"s3://{BUCKET}/{root}", cache=tmp_path / "cache")


@pytest.fixture
def model(tmp_path):
    def write(weights=b"weights"):
        (tmp_path / "work" / "Q4").mkdir(parents=True, exist_ok=True)
        (tmp_path / "work" / "Q4" / "a model é.gguf").write_bytes(weights)
        return tmp_path / "work"

    return write


def keys(s3, root):
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{root}/")
    return [item["Key"].split("/", 1)[1] for page in pages for item in page.get("Contents", ())]


def test_a_large_file_goes_up_in_parts_and_comes_back_whole(store, s3, root, model):
    weights = os.urandom(2 * PART_BYTES + 5)
    folder = model(weights)
    store.put("abc", folder)
    stored = s3.head_object(Bucket=BUCKET, Key=f"{root}/abc/Q4/a model é.gguf")
    assert stored["ETag"].endswith('-3"')
    assert not folder.exists()
    assert store.uri("abc") == f"s3://{BUCKET}/{root}/abc/"
    assert (store.local_folder("abc") / "Q4" / "a model é.gguf").read_bytes() == weights


def test_progress_is_reported_on_the_calling_thread(store, model):
    calls = []
    store.put("abc", model(), lambda *counts: calls.append((threading.get_ident(), counts)))
    assert {thread for thread, _ in calls} == {threading.get_ident()}
    assert calls[-1][1] == (7, 7)


def test_an_interrupted_upload_is_not_stored_and_can_be_repeated(store, model):
    def give_up(done, total):
        raise TimeoutError

    folder = model(bytes(PART_BYTES + 1))
    with pytest.raises(TimeoutError):
        store.put("abc", folder, give_up)
    assert not store.has("abc")
    store.put("abc", folder)
    assert store.has("abc")


def test_a_file_that_changed_in_the_bucket_is_never_served(store, s3, root, model):
    store.put("abc", model())
    s3.put_object(Bucket=BUCKET, Key=f"{root}/abc/Q4/a model é.gguf", Body=b"WEIGHTS")
    for _ in range(2):
        with pytest.raises(RetryableError, match="checksum"):
            store.local_folder("abc")


def test_delete_removes_exactly_one_model_past_one_page(store, s3, root, model):
    for key in ("abc", "abcd"):
        store.put(key, model())
    names = [f"{root}/abc/shard-{number}" for number in range(1005)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: s3.put_object(Bucket=BUCKET, Key=name, Body=b"x"), names))
    store.delete("abc")
    assert keys(s3, root) == ["abcd/Q4/a model é.gguf", "abcd/ringside-manifest.json"]
    assert (store.has("abc"), store.has("abcd")) == (False, True)


def test_delete_aborts_only_that_models_abandoned_uploads(store, s3, root):
    for key in ("abc", "abcd"):
        s3.create_multipart_upload(Bucket=BUCKET, Key=f"{root}/{key}/weights")
    store.delete("abc")
    uploads = s3.list_multipart_uploads(Bucket=BUCKET, Prefix=root)["Uploads"]
    assert [upload["Key"] for upload in uploads] == [f"{root}/abcd/weights"]


def test_clearing_the_cache_keeps_the_stored_model(store, model):
    store.put("abc", model())
    folder = store.local_folder("abc")
    store.clear_cache("abc")
    assert not folder.exists()
    assert store.has("abc")


def test_an_outage_is_a_passing_fault(s3, monkeypatch, tmp_path, model):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    folder = model()
    with pytest.raises(RetryableError, match="could not be reached"):
        S3Store(f"s3://{BUCKET}", cache=tmp_path / "cache").put("abc", folder)
    assert folder.exists()


def test_wrong_credentials_are_for_an_operator_to_fix(s3, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(PermanentError, match="ask an operator"):
        S3Store(f"s3://{BUCKET}", cache=tmp_path).has("abc")


def test_without_boto3_the_error_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(PermanentError, match=r"boto3.*\[production\]"):
        S3Store(f"s3://{BUCKET}", cache=tmp_path)
