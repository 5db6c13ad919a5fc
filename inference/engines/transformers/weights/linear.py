"""Linear layers whose weights are laid out once for the processor's kernel.

Decoding is bound by reading the weights, so they are held in 16 bits even for float32 arithmetic.
The kernels are private to torch. Only this file calls them, and pyproject.toml caps the version.
"""

import torch
from torch import nn

# Float16 holds bfloat16 weights exactly, except those so near zero that they move by this at most.
EXACT_WITHIN = 2.0**-25
TYPICAL_BATCH = 4


class HalfLinear(nn.Module):
    """FBGEMM's kernel widens float16 weights in registers, and computes in float32."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self.bias = bias
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
        self._multiply = torch.ops.quantized.linear_dynamic_fp16.default

    @property
    def weight(self) -> torch.Tensor:
        """For the few architectures that reach into their layers."""
        return torch.ops.quantized.linear_unpack_fp16(self._packed)[0]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self._multiply(inputs, self._packed)


class BfloatLinear(nn.Module):
    """`nn.Linear` has oneDNN lay the same weights out again at every call."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self.bias = bias
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_BATCH)
        self._multiply = torch.ops.mkldnn._linear_pointwise.default

    @property
    def weight(self) -> torch.Tensor:
        return self._packed.to_dense()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self._multiply(inputs, self._packed, self.bias, "none", [], "")


@torch.no_grad()
def pack_linear_layers(model: nn.Module, *, may_round: bool) -> None:
    """Packs each layer that loses nothing by it, or with `may_round` each that fits float16."""
    if model.device.type != "cpu":
        return
    # By name, so that each replaced layer is freed before the next is packed.
    for name in [name for name, module in model.named_modules() if type(module) is nn.Linear]:
        layer = model.get_submodule(name)
        weight = layer.weight.detach()
        if weight.dtype == torch.bfloat16 and _has_bfloat16_kernel():
            model.set_submodule(name, BfloatLinear(weight, layer.bias))
        elif weight.dtype == torch.float32 and _has_float16_kernel():
            error = float(weight.half().float().sub_(weight).abs_().max())
            if error <= EXACT_WITHIN or (may_round and error < torch.inf):
                model.set_submodule(name, HalfLinear(weight, layer.bias))


def _has_bfloat16_kernel() -> bool:
    return torch.backends.mkldnn.is_available() and bool(
        torch.cpu.get_capabilities().get("avx512_bf16")
    )


def _has_float16_kernel() -> bool:
    has_fbgemm = torch.backends.quantized.engine in ("x86", "fbgemm")
    return has_fbgemm and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
