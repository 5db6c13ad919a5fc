"""pip is real, and its only package is an empty one that is called vllm."""

import os
import zipfile

import pytest
from click.testing import CliRunner

from arena.cli import main
from arena.operations import diagnosis
from arena.submissions.deployments import hosting
from inference.engines.vllm.environment import VERSION


@pytest.fixture(autouse=True)
def home(settings, tmp_path, monkeypatch):
    settings.RINGSIDE_HOME = tmp_path / "home"
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho '0, GPU-1, H100, 81920'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    hosting.engines.cache_clear()
    yield
    hosting.engines.cache_clear()


def engines(*arguments):
    return CliRunner().invoke(main, ["engines", *arguments])


def write_wheel(folder):
    info = f"vllm-{VERSION}.dist-info"
    with zipfile.ZipFile(folder / f"vllm-{VERSION}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("vllm/__init__.py", "")
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: vllm\nVersion: {VERSION}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


def test_once_vllm_is_installed_a_running_arena_gives_it_the_chat_models(tmp_path):
    before = engines().output
    assert "GPUs: H100" in before
    assert "Chat models go to transformers" in before
    assert "`ringside engines install vllm`" in before
    write_wheel(tmp_path)
    assert engines("install", "vllm").exit_code == 0
    assert "Chat models go to vllm" in engines().output
    assert hosting.engines().gpu_advice() is None
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n")
    hosting.engines.cache_clear()
    assert "vllm\n  vLLM needs an NVIDIA GPU" in engines().output


def test_a_failed_installation_says_so_and_leaves_nothing():
    result = engines("install", "vllm")
    assert (result.exit_code, "pip failed" in result.output) == (1, True)
    assert not list(hosting.engines_folder().glob("vllm-*"))


def test_without_a_gpu_nothing_is_downloaded(tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n")
    result = engines("install", "vllm")
    assert (result.exit_code, "needs an NVIDIA GPU" in result.output) == (2, True)


def test_doctor_says_that_the_gpu_has_no_vllm(db, monkeypatch):
    monkeypatch.setattr(diagnosis, "model_info", lambda *_, **__: None)
    output = CliRunner().invoke(main, ["doctor"]).output
    assert "There is a GPU (H100), but vLLM is not installed" in output
