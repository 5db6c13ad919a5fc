"""What vLLM serves, taken from its own registries.

A worker in a cluster has no vLLM to ask, so the answer is kept in table.json. For a new release:

    python -m inference.engines.vllm.table PATH/TO/site-packages/vllm
"""

import ast
import json
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from inference.artifacts.inspection.source_tables import assigned, parsed, strings

FILE = Path(__file__).with_name("table.json")
GENERATORS = ("_TEXT_GENERATION_MODELS", "_MULTIMODAL_MODELS", "_TRANSFORMERS_SUPPORTED_MODELS")


class Table(BaseModel, frozen=True):
    architectures: list[str]
    with_lora: list[str]  # Without the sparse ones.
    quant_methods: list[str]
    reasoning_parsers: list[str]
    tool_parsers: list[str]


@cache
def table() -> Table:
    return Table.model_validate_json(FILE.read_bytes())


def read_table(package: Path) -> Table:
    """From vLLM's source, since many of its models can be imported only where there is a GPU."""
    registry = parsed(package / "model_executor/models/registry.py")
    models: dict[str, tuple[str, str]] = {}
    for name in GENERATORS:
        models |= ast.literal_eval(assigned(registry, name))
    bases = _bases(package)
    marks = {name: _ancestors(class_name, bases) for name, (_, class_name) in models.items()}
    return Table(
        architectures=sorted(models),
        with_lora=sorted(
            name
            for name, found in marks.items()
            if "SupportsLoRA" in found and "MixtureOfExperts" not in found
        ),
        quant_methods=sorted(_quant_methods(package / "model_executor/layers/quantization")),
        reasoning_parsers=_keys(package / "reasoning", "_REASONING_PARSERS_TO_REGISTER"),
        tool_parsers=_keys(package / "tool_parsers", "_TOOL_PARSERS_TO_REGISTER"),
    )


def _bases(package: Path) -> dict[str, set[str]]:
    bases: dict[str, set[str]] = defaultdict(set)
    for folder in ("model_executor/models", "models"):
        for path in (package / folder).rglob("*.py"):
            is_sparse = b"FusedMoE" in path.read_bytes()
            for node in parsed(path).body:
                if isinstance(node, ast.ClassDef):
                    bases[node.name] |= {ast.unparse(base).split("[")[0] for base in node.bases}
                    if is_sparse and node.name.endswith("ForCausalLM"):  # Not all say so.
                        bases[node.name].add("MixtureOfExperts")
    return bases


def _ancestors(name: str, bases: dict[str, set[str]]) -> set[str]:
    found, newest = {name}, {name}
    while newest:
        newest = {base for each in newest for base in bases[each]} - found
        found |= newest
    return found


def _quant_methods(folder: Path) -> set[str]:
    registry = parsed(folder / "__init__.py")
    methods = strings(assigned(registry, "QuantizationMethods"))
    # A method may claim checkpoints that carry another name.
    for path in folder.rglob("*.py"):
        for node in ast.walk(parsed(path)):
            if isinstance(node, ast.FunctionDef) and node.name == "override_quantization_method":
                for test in ast.walk(node):
                    if isinstance(test, ast.Compare) and "quant_method" in ast.unparse(test.left):
                        methods |= strings(test.comparators[0])
    return methods - strings(assigned(registry, "DEPRECATED_QUANTIZATION_METHODS"))


def _keys(folder: Path, name: str) -> list[str]:
    return sorted(ast.literal_eval(assigned(parsed(folder / "__init__.py"), name)))


if __name__ == "__main__":
    FILE.write_text(json.dumps(read_table(Path(sys.argv[1])).model_dump(), indent=1) + "\n")
