"""Float32 arithmetic on weights held in 16 bits, for processors without native bfloat16.

Decoding is bound by reading the weights. FBGEMM's kernel reads half as many bytes as float32 does,
already laid out for it, and widens them in registers.
"""

import torch
from torch import nn

# Float16 holds bfloat16 weights exactly, except those so near zero that they move by this at most.
EXACT_WITHIN = 2.0**-25


class HalfLinear(nn.Module):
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


@torch.no_grad()
def pack_linear_layers(model: nn.Module, *, may_round: bool) -> None:
    """Packs each layer that loses nothing by it, or with `may_round` each that fits float16."""
    if model.device.type != "cpu" or model.dtype != torch.float32:
        return
    if torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return
    # By name, so that each replaced layer is freed before the next is packed.
    for name in [name for name, module in model.named_modules() if type(module) is nn.Linear]:
        layer = model.get_submodule(name)
        weight = layer.weight.detach()
        error = float(weight.half().float().sub_(weight).abs_().max())
        if error <= EXACT_WITHIN or (may_round and error < torch.inf):
            model.set_submodule(name, HalfLinear(weight, layer.bias))
