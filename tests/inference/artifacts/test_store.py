import pytest

from inference.artifacts.store import FolderStore
from inference.errors import RetryableError
from tests.inference.artifacts.models import read_folder, write_folder


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "models")


def test_put_moves_the_files_instead_of_copying_them(store, tmp_path):
    folder = write_folder(tmp_path / "work", {"weights": b"1"})
    inode = (folder / "weights").stat().st_ino
    store.put("abc", folder)
    assert (store.local_folder("abc") / "weights").stat().st_ino == inode
    assert not folder.exists()


def test_a_stored_model_never_changes(store, tmp_path):
    store.put("abc", write_folder(tmp_path / "work", {"weights": b"1"}))
    store.put("abc", tmp_path / "work")
    store.put("abc", write_folder(tmp_path / "work", {"weights": b"2"}))
    store.clear_cache("abc")
    assert read_folder(store.local_folder("abc")) == {"weights": b"1"}


def test_delete_removes_one_model_and_can_be_repeated(store, tmp_path):
    for key in ("abc", "abcd"):
        store.put(key, write_folder(tmp_path / "work", {"weights": key.encode()}))
    store.delete("abc")
    store.delete("abc")
    assert [content for content in read_folder(store.root).values() if content] == [b"abcd"]
    with pytest.raises(RetryableError):
        store.local_folder("abc")


@pytest.mark.parametrize("key", ["", ".", "..", "a/b"])
def test_a_key_cannot_name_another_folder(store, key):
    with pytest.raises(ValueError, match="not an artifact key"):
        store.delete(key)
