import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from inference.engines.capacity import place
from inference.engines.choice import Engines
from inference.engines.machine import Machine, stated_cluster
from inference.engines.output import failure_line
from inference.errors import PermanentError
from tests.inference.deployers.serving import LLAMA_8B, server_spec
from tests.support import REPOSITORY

CPU = Machine(memory_bytes=64 << 30)
GPU = stated_cluster(gpu_name="A100", gpu_count=2, gpu_memory_bytes=80 << 30)
GGUF = LLAMA_8B.model_copy(update={"gguf_file": "m.gguf"})
CLASSIFIER = LLAMA_8B.model_copy(update={"task": "classify"})
# Interpreters that answer yes and no when asked whether they have vLLM.
WITH_VLLM, WITHOUT_VLLM = shutil.which("true"), shutil.which("false")


@pytest.mark.parametrize(
    ("machine", "python", "info", "name"),
    [
        (GPU, WITH_VLLM, LLAMA_8B, "vllm"),
        (GPU, WITHOUT_VLLM, LLAMA_8B, "transformers"),
        (CPU, WITH_VLLM, LLAMA_8B, "transformers"),
        (GPU, WITH_VLLM, CLASSIFIER, "transformers"),
        (GPU, WITH_VLLM, GGUF, "llama_cpp"),
    ],
)
def test_a_model_gets_the_best_engine_present(machine, python, info, name):
    engines = Engines(machine, vllm_python=python, llama_server=shutil.which("true"))
    assert engines.for_model(info).name == name


def test_a_cluster_needs_no_engine_installed_here(tmp_path):
    engines = Engines(GPU, in_cluster=True, vllm_python=WITHOUT_VLLM, llama_server=f"{tmp_path}/x")
    assert [engines.for_model(info).name for info in (LLAMA_8B, GGUF)] == ["vllm", "llama_cpp"]


def test_without_llama_server_the_refusal_says_how_to_get_it(tmp_path):
    with pytest.raises(PermanentError, match=r"conda install -c conda-forge llama\.cpp"):
        Engines(CPU, llama_server=f"{tmp_path}/absent").for_model(GGUF)


def test_a_method_that_the_engine_lacks_is_refused_with_those_it_has():
    with pytest.raises(PermanentError, match="no 'fp8'; choose from int8"):
        Engines(CPU).for_model(LLAMA_8B, "fp8")


def test_weights_are_not_quantized_twice():
    with pytest.raises(PermanentError, match=r"already quantized \(awq\)"):
        Engines(CPU).for_model(LLAMA_8B.model_copy(update={"quantized_as": "awq"}), "int8")


def launch_arguments(engines, info, quantization=None):
    engine = engines.for_model(info, quantization)
    placement = place(engines.demand(engine, info, quantization), engines.machine, [])
    spec = server_spec(info=info, placement=placement, quantization=quantization)
    return " ".join(engine.launch(spec, Path("/m"), host="127.0.0.1", port=1).arguments)


def test_vllm_takes_only_its_share_of_a_gpu():
    engines = Engines(GPU, vllm_python=WITH_VLLM)
    assert "--gpu-memory-utilization 0.25" in launch_arguments(engines, LLAMA_8B)
    assert "0.18 --quantization fp8_per_tensor" in launch_arguments(engines, LLAMA_8B, "fp8")


def test_vllm_splits_a_model_only_as_its_heads_divide():
    engines, info = Engines(GPU), LLAMA_8B.model_copy(update={"attention_heads": 14})
    assert engines.demand(engines.vllm, info).gpu_splits == (1, 2)


@pytest.mark.parametrize(("device", "layers"), [("CUDA0: A100", 999), ("", 0)])
def test_llama_cpp_uses_a_gpu_only_if_it_was_built_for_one(tmp_path, device, layers):
    server = tmp_path / "llama-server"
    server.write_text(f"#!/bin/sh\necho '{device}'\n")
    server.chmod(0o755)
    arguments = launch_arguments(Engines(GPU, llama_server=str(server)), GGUF)
    assert f"--ctx-size 16384 --parallel 4 --n-gpu-layers {layers} " in arguments


def test_llama_cpp_is_asked_for_its_devices_until_it_has_answered(tmp_path):
    server = tmp_path / "llama-server"
    engine = Engines(GPU, llama_server=str(server)).llama_cpp
    assert not engine.supports_gpu()
    server.write_text("#!/bin/sh\necho CUDA0\n")
    server.chmod(0o755)
    assert engine.supports_gpu()
    server.unlink()
    assert engine.supports_gpu()


def test_vllms_root_cause_is_found_above_its_last_line():
    log = (
        "\x1b[0;36m(EngineCore pid=7)\x1b[0m ERROR [core.py:1] ValueError: Free memory is short.\n"
        "(APIServer pid=5) RuntimeError: Engine core initialization failed. See root cause above."
    )
    assert failure_line(log) == "ValueError: Free memory is short"


def test_the_site_side_imports_nothing_heavy_or_optional():
    script = (
        "import sys, inference.deployers.local, inference.deployers.kserve, inference.artifacts.s3,"
        " inference.artifacts.inspect, inference.artifacts.fetch, inference.engines.quantize;"
        "print(*{'torch', 'transformers', 'django', 'boto3', 'kubernetes'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=REPOSITORY).split() == []


@pytest.mark.parametrize("upgrade", [9222, 1])
def test_an_old_llama_server_is_refused_until_it_is_upgraded(tmp_path, upgrade):
    server = tmp_path / "llama-server"
    server.write_text("#!/bin/sh\necho 'version: 9221 (3c585b3)' >&2\n")
    server.chmod(0o755)
    engine = Engines(GPU, llama_server=str(server)).llama_cpp
    assert "build 9222 or newer" in engine.missing()
    server.write_text(server.read_text().replace("9221", str(upgrade)))
    assert engine.missing() is None
