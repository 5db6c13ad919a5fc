"""What only a GPU can show. The other tests here also use one, if there is one."""

import pytest
import requests
import torch

from inference.artifacts.resolve import resolve
from inference.artifacts.store import FolderStore
from inference.deployers.base import State
from inference.deployers.local import LocalDeployer
from inference.engines.choice import Engines
from inference.engines.machine import discover_machine
from inference.engines.transformers.errors import UnusableModel
from inference.engines.transformers.weights.loading import load_model
from tests.inference.deployers.serving import API_KEY, prepare, settled
from tests.inference.engines.transformers.tiny import (
    DEVICE,
    Bench,
    greedy_reference,
    prompt_of,
    save,
    tiny_model,
    tokens_of,
)

pytestmark = pytest.mark.skipif(DEVICE.type != "cuda", reason="there is no GPU")


@pytest.fixture
def limit_memory():
    def limit(spare_bytes):
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + spare_bytes
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("quantization", [None, "int8"])
def test_a_deployment_takes_the_gpu_and_stays_within_its_share(tmp_path, quantization):
    engines, store = Engines(discover_machine()), FolderStore(tmp_path / "models")
    source = resolve(str(save(tiny_model(), tmp_path / "model")), allow_folder=True)
    spec = prepare(source, store, engines, tmp_path, quantization=quantization)
    (gpu,) = spec.placement.gpus
    deployer = LocalDeployer(tmp_path / "servers", store, engines)
    free_before = torch.cuda.mem_get_info(int(gpu.id))[0]
    try:
        deployer.start(spec)
        status = settled(deployer)
        assert status.state == State.READY, deployer.log(spec.name)
        answer = requests.post(
            f"{status.base_url}/completions",
            json={"prompt": "Hello", "max_tokens": 8, "n": 2, "ignore_eos": True},
            headers={"Authorization": f"Bearer {API_KEY}"},
        )
        assert answer.json()["usage"]["completion_tokens"] == 16
        taken = free_before - torch.cuda.mem_get_info(int(gpu.id))[0]
        assert 0 < taken < gpu.memory_bytes * spec.placement.gpu_percent / 100
        assert deployer.status(spec.name).memory_bytes < 1.25 * spec.placement.memory_bytes
    finally:
        deployer.stop_all()


def test_weights_that_do_not_fit_get_one_sentence(tmp_path, limit_memory):
    folder = save(tiny_model(intermediate_size=2**19), tmp_path)
    limit_memory(2**24)
    with pytest.raises(UnusableModel, match="does not fit in the memory of cuda"):
        load_model(folder, "generate", torch.float32, DEVICE)


def test_a_request_that_runs_out_of_memory_fails_alone(limit_memory):
    model = tiny_model(max_position_embeddings=2**17)
    expected = greedy_reference(model, prompt_of(5), 4)
    bench = Bench(model, prefill_tokens=2**13)
    limit_memory(2**26)
    bench.generate(prompt_of(2**13), 4)
    assert "out of memory" in str(bench.events[0])
    assert tokens_of(bench.generate(prompt_of(5), 4)) == [expected]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("prompt_length", [1, 21, 300])
def test_sixteen_bit_kernels_follow_the_models_own_attention(dtype, prompt_length):
    """Each token drawn is the reference's likeliest, or within rounding of it."""
    sizes = {"hidden_size": 256, "initializer_range": 0.1}
    reference, prompt = tiny_model(**sizes), prompt_of(prompt_length)
    bench = Bench(tiny_model(**sizes).to(dtype), prefill_tokens=128)
    for reply in tokens_of(bench.generate(prompt, 40, indexes=[0, 1, 2])):
        inputs = torch.tensor([prompt + reply], device=DEVICE)
        logits = reference(inputs).logits[0, prompt_length - 1 : -1]
        assert (logits.amax(1) - logits[range(40), reply]).max() < 0.5
