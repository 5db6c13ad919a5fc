"""Turns users' columns into checked arrays, without a Python loop over rows."""

from collections.abc import Hashable

import numpy as np
import pyarrow as pa

from ratings.arrays import Column, Flags, Floats, Integers
from ratings.errors import InvalidInput

SCORES = {
    "a": 1.0,
    "model_a": 1.0,
    "b": 0.0,
    "model_b": 0.0,
    "tie": 0.5,
    "both_bad": 0.5,
    "tie (bothbad)": 0.5,
}


def require(valid: Flags, problem: str) -> None:
    if not valid.all():
        raise InvalidInput(f"Battle {int(valid.argmin()) + 1}: {problem}.")


def encode(column: Column, name: str) -> tuple[list[Hashable], Integers]:
    """The distinct values, and each row's place among them. A missing value's place is -1."""
    try:
        arrow = (
            column if isinstance(column, pa.ChunkedArray) else pa.array(column, from_pandas=True)
        )
        encoded = arrow.dictionary_encode()
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError) as error:
        raise InvalidInput(f"{name} must be a column of text or of numbers: {error}") from error
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    codes = encoded.indices
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(-1)
    return encoded.dictionary.to_pylist(), codes.to_numpy()


def encode_models(model_a: Column, model_b: Column) -> tuple[tuple[str, ...], Integers, Integers]:
    sides = encode(model_a, "model_a"), encode(model_b, "model_b")
    models = sorted({str(name) for names, _ in sides for name in names if name is not None})
    places = {model: place for place, model in enumerate(models)}
    a, b = (
        np.array([*(-1 if name is None else places[str(name)] for name in names), -1]).take(codes)
        for names, codes in sides
    )
    return tuple(models), a, b


def encode_scores(winner: Column) -> Floats:
    values, codes = encode(winner, "winner")
    values.append(None)
    scores = np.array([_score(value) for value in values]).take(codes)
    unknown = np.isnan(scores)
    if unknown.any():
        found = values[codes[unknown.argmax()]]
        require(~unknown, f"the winner is {found!r}, not a, b, tie, both_bad or a score")
    return scores


def _score(winner: Hashable) -> float:
    return float(winner) if isinstance(winner, int | float) else SCORES.get(str(winner), np.nan)


def numbers(column: Column, name: str) -> Floats:
    try:
        return np.asarray(column, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(f"{name} must hold numbers: {error}") from error


def style_differences(style_a: Column, style_b: Column) -> Floats:
    """(a - b) / (a + b + 1) for each feature, and zero where either is unknown."""
    a, b = numbers(style_a, "style_a"), numbers(style_b, "style_b")
    if a.ndim != 2 or a.shape != b.shape:
        raise InvalidInput(
            "style_a and style_b must each hold one row of features for each battle."
        )
    for side in (a, b):
        if side.size and np.fmin.reduce(side, axis=None) < 0:
            require(~(side < 0).any(axis=1), "a style feature is negative")
    with np.errstate(invalid="ignore"):
        total = a + b
        total += 1
        differences = a - b
        differences /= total
    np.copyto(differences, 0, where=np.isnan(differences))
    return differences
