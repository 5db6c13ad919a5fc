"""`python -m inference.engines.transformers.quantize SOURCE TARGET --method int8`"""

import argparse
import sys
from pathlib import Path

import torch
from transformers import GenerationConfig

from inference.engines.transformers.errors import UnusableModel, first_line
from inference.engines.transformers.weights import loading
from inference.engines.transformers.weights.int8 import Int8Config, quantize_layers

CPU = torch.device("cpu")


def quantize(source: Path, target: Path) -> None:
    config = loading.read_config(source)
    if config.get("quantization_config"):
        raise UnusableModel("The model is already quantized.")
    if target.exists() and any(target.iterdir()):
        raise UnusableModel(f"The folder {target} is not empty.")
    is_classifier = "ForSequenceClassification" in str(config.get("architectures"))
    task = "classify" if is_classifier else "generate"
    loading.load_tokenizer(source).save_pretrained(target)
    model = loading.load_model(source, task, "auto", CPU)
    quantize_layers(model)
    model.config.quantization_config = Int8Config()
    if not is_classifier:
        # Many models carry sampling settings that transformers loads but refuses to save.
        end = model.generation_config.eos_token_id
        model.generation_config = GenerationConfig(eos_token_id=end)
    model.save_pretrained(target)
    del model
    loading.load_model(target, task, "auto", CPU)


def weights_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("*.safetensors"))


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a smaller copy of a safetensors model.")
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--method", choices=["int8"], required=True)
    options = parser.parse_args()
    try:
        quantize(options.source, options.target)
    except UnusableModel as error:
        sys.exit(str(error))
    except Exception as error:
        sys.exit(f"The model could not be quantized: {first_line(error)}.")
    print(
        f"{weights_bytes(options.source):,} -> {weights_bytes(options.target):,} bytes of weights"
    )


if __name__ == "__main__":
    main()
