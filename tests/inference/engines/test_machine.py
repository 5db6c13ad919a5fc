import pytest

from inference.engines.machine import discover_gpus, discover_machine

LISTING = """0, GPU-aaaa-1, NVIDIA A100-SXM4-80GB, 81920
1, GPU-bbbb-2, Tesla T4, 15360
2, GPU-cccc-3, NVIDIA GB10, [N/A]"""


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    path = tmp_path / "nvidia-smi"
    path.write_text(f"#!/bin/sh\necho '{LISTING}'\n")
    path.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return path


def test_gpus_are_read_from_nvidia_smi(nvidia_smi):
    found = [(gpu.id, gpu.name, gpu.memory_bytes >> 30) for gpu in discover_gpus()]
    assert found == [("0", "NVIDIA A100-SXM4-80GB", 80), ("1", "Tesla T4", 15)]


@pytest.mark.parametrize(("visible", "ids"), [("1", "1"), ("GPU-aaaa", "0"), ("", ""), ("-1", "")])
def test_hidden_gpus_are_left_out(nvidia_smi, monkeypatch, visible, ids):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.id for gpu in discover_gpus()] == list(ids)


def test_a_broken_or_absent_driver_means_no_gpus(nvidia_smi):
    nvidia_smi.write_text("#!/bin/sh\nexit 9\n")
    assert discover_gpus() == ()
    nvidia_smi.unlink()
    assert discover_gpus() == ()


def test_a_containers_limit_bounds_the_budget_unless_one_is_stated(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("3000000000\n")
    monkeypatch.setattr("inference.engines.machine.CGROUP_LIMITS", [tmp_path / "memory.max"])
    assert discover_machine().memory_bytes == 2_000_000_000
    assert discover_machine(5).memory_bytes == 5
