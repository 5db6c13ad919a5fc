"""Where a GPU needs other treatment than a processor."""

import torch


def choose_attention_kernels() -> None:
    """cuDNN plans its attention anew for each length, and every token makes a new length."""
    torch.backends.cuda.enable_cudnn_sdp(False)


def raise_if_fatal(error: Exception) -> None:
    """After a fault in a kernel, all later work on that GPU fails too. Only a new process helps."""
    if isinstance(error, torch.AcceleratorError):
        raise error
