import pytest


@pytest.fixture
def in_process(monkeypatch):
    """As the training process sets itself up, for a test that spares itself the start of one."""
    import torch

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
