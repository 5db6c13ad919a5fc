import pytest

from inference.engines.llama_cpp import LlamaCppEngine
from inference.engines.quantize import Quantized, quantize
from inference.engines.vllm.launch import VllmEngine
from inference.errors import PermanentError, RetryableError
from tests.inference.artifacts.models import write_folder
from tests.inference.deployers.serving import LLAMA_8B

INFO = LLAMA_8B.model_copy(update={"gguf_file": "m.gguf", "num_parameters": 5})


@pytest.fixture
def folders(tmp_path):
    source = write_folder(tmp_path / "source", {"m.gguf": b"0123456789"})
    return {"source": source, "target": tmp_path / "target"}


@pytest.fixture
def run(tmp_path, folders):
    def with_tool(script, **options):
        for name in ("llama-server", "llama-quantize"):
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        engine = LlamaCppEngine(4096, str(tmp_path / "llama-server"))
        return quantize(engine, INFO, "Q8_0", **folders, **options)

    return with_tool


def test_sizes_are_recorded_and_finished_work_is_not_repeated(run, folders):
    assert run('head -c 4 "$1" > "$2"') == run("exit 1") == Quantized(folders["target"], 10, 4)


@pytest.mark.parametrize(
    ("script", "seconds", "kind", "text"),
    [
        ('touch "$2"; echo "Odd shape." >&2; exit 1', 60, PermanentError, r"failed \(Odd shape\)"),
        ('touch "$2"; kill -9 $$', 60, RetryableError, "signal 9"),
        ("exec sleep 600", 0.1, PermanentError, "too long"),
    ],
)
def test_a_failure_says_why_and_leaves_nothing(run, tmp_path, script, seconds, kind, text):
    with pytest.raises(kind, match=text):
        run(script, timeout_seconds=seconds)
    assert list(tmp_path.glob("target*")) == []


def test_what_a_killed_attempt_left_is_removed(run, tmp_path):
    write_folder(tmp_path / "target.partial-0", {"half": b"0"})
    run('touch "$2"')
    assert [path.name for path in tmp_path.glob("target*")] == ["target"]


def test_vllm_keeps_the_files_and_quantizes_as_it_loads(folders):
    result = quantize(VllmEngine(4096), LLAMA_8B, "fp8", **folders)
    assert result == Quantized(folders["source"], 10, 10, at_load=True)
