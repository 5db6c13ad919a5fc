"""Turns users' columns into checked arrays, without a Python loop over rows."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratings.arrays import Column, Flags, Floats, Integers
from ratings.errors import InvalidInput
from ratings.fitting.parallel import blocks

SCORES = {
    "a": 1.0,
    "model_a": 1.0,
    "b": 0.0,
    "model_b": 0.0,
    "tie": 0.5,
    "both_bad": 0.5,
    "tie (bothbad)": 0.5,
}


@dataclass(frozen=True, eq=False)
class Encoded:
    """A column's distinct values, and each row's place among them: -1 where it has none."""

    values: list[Hashable]
    places: Integers

    def look_up(self, table: Floats | Integers) -> Column:
        """Each row's entry in `table`, whose last entry is for rows without a value."""
        result = np.empty(len(self.places), dtype=table.dtype)
        for rows in blocks(len(result)):
            table.take(self.places[rows], out=result[rows], mode="wrap")
        return result


def require(valid: Flags | np.bool_, problem: str) -> None:
    if not valid.all():
        raise InvalidInput(f"Battle {int(valid.argmin()) + 1}: {problem}.")


def encode(column: Column, name: str) -> Encoded:
    try:
        arrow = (
            column if isinstance(column, pa.ChunkedArray) else pa.array(column, from_pandas=True)
        )
        encoded = pc.dictionary_encode(arrow)
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError) as error:
        raise InvalidInput(f"{name} must be a column of text or of numbers: {error}") from error
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    places = encoded.indices.cast(pa.int32())
    if places.null_count:
        places = places.fill_null(-1)
    return Encoded(encoded.dictionary.to_numpy(zero_copy_only=False).tolist(), places.to_numpy())


def model_places(a: Encoded, b: Encoded) -> tuple[tuple[str, ...], Integers, Integers]:
    """The sorted names, and each side's places among them."""
    models = sorted({str(name) for name in a.values + b.values if name is not None})
    places = {model: place for place, model in enumerate(models)}

    def of_side(side: Encoded) -> Integers:
        table = [-1 if name is None else places[str(name)] for name in [*side.values, None]]
        return side.look_up(np.array(table, dtype=np.int32))

    return tuple(models), of_side(a), of_side(b)


def scores(winner: Column) -> Floats:
    encoded = encode(winner, "winner")
    values = [*encoded.values, None]
    result = encoded.look_up(np.array([_score(value) for value in values]))
    unknown = np.isnan(result)
    if unknown.any():
        found = values[encoded.places[unknown.argmax()]]
        require(~unknown, f"the winner is {found!r}, not a, b, tie, both_bad or a score")
    return result


def _score(winner: Hashable) -> float:
    return float(winner) if isinstance(winner, int | float) else SCORES.get(str(winner), np.nan)


def numbers(column: Column, name: str) -> Floats | Integers:
    try:
        array = np.asarray(column)
        return array if array.dtype.kind in "if" else array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(f"{name} must hold numbers: {error}") from error


def style_differences(style_a: Column, style_b: Column) -> Floats:
    """(a - b) / (a + b + 1) for each feature, and zero where either is unknown."""
    all_a, all_b = numbers(style_a, "style_a"), numbers(style_b, "style_b")
    if all_a.ndim != 2 or all_a.shape != all_b.shape:
        raise InvalidInput("style_a and style_b must each hold a row of features for each battle.")
    differences = np.empty(all_a.shape, order="F")
    for rows in blocks(len(differences) if differences.size else 0):
        a, b = all_a[rows].astype(float, order="F"), all_b[rows].astype(float, order="F")
        if (a < 0).any() or (b < 0).any():
            require(~((all_a < 0) | (all_b < 0)).any(axis=1), "a style feature is negative")
        with np.errstate(invalid="ignore"):
            block = np.subtract(a, b, out=differences[rows])
            a += b
            a += 1
            block /= a
        np.copyto(block, 0, where=np.isnan(block))
    return differences
