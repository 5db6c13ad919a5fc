"""Reads a library's tables from its source, because importing transformers or vLLM loads torch."""

import ast
from functools import cache
from importlib.metadata import distribution
from pathlib import Path


def parsed(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes())


def assigned(module: ast.Module, name: str) -> ast.expr:
    for node in module.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return node.value
    raise LookupError(f"The library has no table called {name}.")


def strings(node: ast.AST) -> set[str]:
    constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return {value for value in constants if isinstance(value, str)}


def transformers_file(name: str) -> Path:
    return Path(str(distribution("transformers").locate_file(f"transformers/{name}")))


@cache
def auto_classes(table: str) -> dict[str, str]:
    """One of transformers' tables of the class that loads each `model_type`."""
    rows = assigned(parsed(transformers_file("models/auto/modeling_auto.py")), table)
    return {
        kind.value: ast.unparse(row.elts[1]).strip("'")
        for row in ast.walk(rows)
        if isinstance(row, ast.Tuple)
        and isinstance(kind := row.elts[0], ast.Constant)
        and isinstance(kind.value, str)
    }


@cache
def tokenizer_names() -> frozenset[str]:
    """The model types that transformers has a tokenizer for, and the classes of those."""
    module = parsed(transformers_file("models/auto/tokenization_auto.py"))
    general = {"PreTrainedTokenizer", "TokenizersBackend"}
    return frozenset(strings(assigned(module, "TOKENIZER_MAPPING_NAMES")) | general)


def config_defaults(model_type: str) -> dict[str, int]:
    """The numbers that transformers assumes where a config of this type leaves them out."""
    folder = transformers_file(f"models/{model_type.removesuffix('_text')}")
    for node in (node for path in folder.glob("configuration_*.py") for node in parsed(path).body):
        fields = node.body if isinstance(node, ast.ClassDef) else []
        if f"model_type = {model_type!r}" in map(ast.unparse, fields):
            return {
                ast.unparse(field.target): field.value.value
                for field in fields
                if isinstance(field, ast.AnnAssign)
                and isinstance(field.value, ast.Constant)
                and isinstance(field.value.value, int)
            }
    return {}


@cache
def widened_methods() -> frozenset[str]:
    """The quantization methods whose weights transformers widens when it has no kernel for them.

    Each of the others needs a package of its own.
    """
    widening = {
        node.name
        for path in transformers_file("quantizers").glob("quantizer_*.py")
        if b"quantization_config.dequantize = True" in path.read_bytes()
        for node in parsed(path).body
        if isinstance(node, ast.ClassDef)
    }
    table = assigned(parsed(transformers_file("quantizers/auto.py")), "AUTO_QUANTIZER_MAPPING")
    assert isinstance(table, ast.Dict)
    methods = {
        ast.literal_eval(method)
        for method, quantizer in zip(table.keys, table.values, strict=True)
        if method and ast.unparse(quantizer) in widening
    }
    return frozenset(methods - {"gguf"})  # That one reads no safetensors.
