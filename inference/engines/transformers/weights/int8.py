"""Weight-only int8: a byte for each weight and a scale for each output, on disk and in memory.

Activations are never quantized, which is what keeps a small model's quality. Importing this module
teaches `from_pretrained` the format.
"""

from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D
from transformers.quantizers import HfQuantizer, register_quantization_config, register_quantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from inference.engines.transformers.launch import INT8_METHOD

# Weights are widened this many at a time, so that they are still in the cache when multiplied.
CPU_BLOCK_WEIGHTS = 2**20


class Int8Linear(nn.Module):
    def __init__(self, weight: torch.Tensor, bias: nn.Parameter | None) -> None:
        """`weight` is [outputs, inputs]."""
        super().__init__()
        self.out_features, self.in_features = weight.shape
        scale = (weight.float().abs().amax(1) / 127).to(weight.dtype)
        scale = scale.clamp(min=torch.finfo(weight.dtype).tiny)
        steps = (weight.float() / scale[:, None]).round().clamp(-127, 127)
        self.weight_int8 = nn.Buffer(steps.to(torch.int8).contiguous())
        self.weight_scale = nn.Buffer(scale)
        self.bias = bias

    @property
    def weight(self) -> torch.Tensor:
        """For the few architectures that reach into their layers."""
        return self.weight_int8 * self.weight_scale[:, None]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.dtype == torch.float16 or not inputs.is_cpu:
            # Scaled first, because sums of unscaled steps overflow float16.
            return nn.functional.linear(inputs, self.weight, self.bias)
        blocks = self.weight_int8.split(max(1, CPU_BLOCK_WEIGHTS // self.in_features))
        parts = [nn.functional.linear(inputs, block.to(inputs.dtype)) for block in blocks]
        outputs = (parts[0] if len(parts) == 1 else torch.cat(parts, -1)) * self.weight_scale
        return outputs if self.bias is None else outputs + self.bias


@torch.no_grad()
def quantize_layers(model: PreTrainedModel) -> None:
    """Leaves the head as it is: it is often the embedding too, and the most sensitive layer."""
    body = {id(module) for module in model.base_model.modules()}
    body.discard(id(model.get_output_embeddings()))
    names = [
        name
        for name, module in model.named_modules()
        if type(module) in (nn.Linear, Conv1D) and id(module) in body
    ]
    for name in names:
        layer = model.get_submodule(name)
        weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        model.set_submodule(name, Int8Linear(weight, layer.bias))


@register_quantization_config(INT8_METHOD)
class Int8Config(QuantizationConfigMixin):
    def __init__(self, **_: Any) -> None:
        self.quant_method = INT8_METHOD


@register_quantizer(INT8_METHOD)
class Int8Loader(HfQuantizer):
    requires_calibration = True  # That is, it loads only what was quantized beforehand.
    is_trainable = False

    def is_serializable(self) -> bool:
        return True

    def _process_model_before_weight_loading(self, model: PreTrainedModel, **_: Any) -> None:
        quantize_layers(model)
