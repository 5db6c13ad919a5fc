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
    quantized = launch_arguments(engines, LLAMA_8B, "fp8")
    assert "--gpu-memory-utilization 0.18" in quantized
    assert "--quantization fp8_per_tensor" in quantized


def cache_bytes(arguments):
    return int(arguments.partition("--kv-cache-memory-bytes ")[2].split()[0])


@pytest.mark.parametrize("in_cluster", [False, True])
def test_vllm_is_told_a_cache_that_fills_its_share_so_that_it_measures_nothing(in_cluster):
    engines = Engines(GPU, in_cluster=in_cluster, vllm_python=WITH_VLLM)
    demand = engines.demand(engines.vllm, LLAMA_8B)
    placement = place(demand, GPU, [], whole_gpus=in_cluster)
    launch = engines.vllm.launch(server_spec(placement=placement), Path("/m"), host="", port=1)
    cache, share = cache_bytes(" ".join(launch.arguments)), placement.gpu_percent * (80 << 30) / 100
    assert cache >= 4 * 4096 * LLAMA_8B.kv_bytes_per_token
    assert 2e9 < share - cache - LLAMA_8B.weights_bytes < 4e9


def test_vllm_gets_the_parsers_of_the_models_formats():
    engines = Engines(GPU, vllm_python=WITH_VLLM)
    info = LLAMA_8B.model_copy(update={"tool_format": "gemma4", "reasoning_format": "gemma4"})
    flags = "--reasoning-parser gemma4 --enable-auto-tool-choice --tool-call-parser gemma4"
    assert flags in launch_arguments(engines, info)
    assert "parser" not in launch_arguments(engines, LLAMA_8B)


@pytest.mark.parametrize("reads_images", [False, True])
def test_vllm_loads_an_image_encoder_only_if_it_was_reserved(reads_images):
    info = LLAMA_8B.model_copy(update={"reads_images": reads_images})
    arguments = launch_arguments(Engines(GPU, vllm_python=WITH_VLLM), info)
    assert ("--language-model-only" in arguments) is not reads_images


AWQ = {"quantized_as": "awq"}


@pytest.mark.parametrize(
    ("machine", "python", "name", "changes", "advice"),
    [
        (CPU, WITHOUT_VLLM, "", AWQ, "with awq; the engine vllm serves it, on an arena with"),
        (GPU, WITHOUT_VLLM, "", AWQ, "after an operator's `ringside engines install vllm`"),
        (GPU, WITH_VLLM, "transformers", AWQ, "submit it with the engine vllm"),
        (GPU, WITH_VLLM, "", {"architecture": "XGLMForCausalLM"}, "with the engine transformers"),
        (GPU, WITH_VLLM, "", {"quantized_as": "bitsandbytes"}, "submit its unquantized weights"),
        (CPU, WITHOUT_VLLM, "", {"model_type": "bert-like"}, "does not know LlamaForCausalLM"),
        (CPU, WITHOUT_VLLM, "", {"needs_packages": ("absent",)}, "needs the package absent"),
    ],
)
def test_a_refusal_names_the_engine_that_would_serve(machine, python, name, changes, advice):
    with pytest.raises(PermanentError, match=advice):
        Engines(machine, vllm_python=python).for_model(
            LLAMA_8B.model_copy(update=changes), name=name
        )


@pytest.mark.parametrize(
    ("images", "parameters", "has_gpu"),
    [(["transformers"], 8e9, True), (["transformers"], 2e7, False), ([], 8e9, False)],
)
def test_a_large_helper_gets_a_gpu_in_a_cluster_with_an_image_for_it(images, parameters, has_gpu):
    engines = Engines(GPU, in_cluster=True, gpu_images=images)
    info = CLASSIFIER.model_copy(update={"num_parameters": int(parameters)})
    assert bool(engines.demand(engines.transformers, info).gpu_bytes) == has_gpu


def test_only_a_gpu_without_vllm_calls_for_advice():
    assert "There is a GPU (A100" in Engines(GPU, vllm_python=WITHOUT_VLLM).gpu_advice()
    assert Engines(GPU, vllm_python=WITH_VLLM).gpu_advice() is None
    assert Engines(CPU, vllm_python=WITHOUT_VLLM).gpu_advice() is None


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


@pytest.mark.parametrize("prefix", ["", "(APIServer pid=7) "])
def test_a_setting_that_vllm_refuses_is_the_cause(prefix):
    lines = [
        "pydantic_core._pydantic_core.ValidationError: 1 validation error for ModelConfig",
        "  Value error, The model is too long. [type=value_error, input_type=ArgsKwargs]",
        "    For further information visit https://errors.pydantic.dev/2.14/v/value_error",
    ]
    assert failure_line("\n".join(prefix + line for line in lines)) == "The model is too long"


def test_the_site_side_imports_nothing_heavy_or_optional():
    script = (
        "import sys, inference.deployers.local, inference.deployers.kserve, inference.artifacts.s3,"
        " inference.artifacts.inspection.models, inference.artifacts.fetch,"
        " inference.engines.quantize;"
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
