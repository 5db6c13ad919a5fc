"""From a file of any layout to votes."""

import os
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Set
from typing import TypeVar

from ratings.formats import keys, limits
from ratings.formats.containers.records import FilePath, read_records
from ratings.formats.containers.source import Progress
from ratings.formats.containers.tables import unescape_cell
from ratings.formats.errors import FormatError, bad_value
from ratings.formats.fields import Fields, describe_missing
from ratings.formats.layouts import arenas, conversations, details
from ratings.formats.layouts.arenas import Battle, Layout
from ratings.formats.layouts.open_webui import OpenWebUI
from ratings.formats.values import is_empty, label
from ratings.formats.vote import Vote

T = TypeVar("T")

_SALT_OF_THIS_PROCESS = secrets.token_bytes()

# The first layout whose fields are all there reads the file.
_LAYOUTS: list[tuple[set[str], Callable[[], Layout]]] = [
    ({"vote_key", "model_a", "model_b", "winner"}, lambda: arenas.ringside),
    ({"model_a", "model_b", "winner"}, lambda: arenas.model_columns),
    ({"model_a", "model_b", *arenas.ONE_HOT}, lambda: arenas.one_hot),
    ({"left", "right", "winner"}, lambda: arenas.left_and_right),
    ({"model_a_name", "model_b_name", "chosen_model_name"}, lambda: arenas.comparia),
    ({"model_a_name", "model_b_name", "both_equal"}, lambda: arenas.comparia),
    ({"generator_1", "generator_2", "preference"}, lambda: arenas.alpaca_eval),
    ({"model_1", "model_2", "g1_winner", "g2_winner"}, lambda: arenas.mt_bench),
    ({"type", "states"}, lambda: arenas.fastchat_log),
    ({"type", "tstamp"}, lambda: arenas.fastchat_log),
    ({"data", "user_id"}, OpenWebUI),
    ({"data", "type"}, OpenWebUI),
    ({"data", "meta"}, OpenWebUI),
    ({"data", "id"}, OpenWebUI),
]
# Ringside's own is left out, as it is a case of the second.
_HEADERS = [required for required, _ in _LAYOUTS[1:]]
_VOTE_FIELDS = details.DETAIL_FIELDS.union(
    {"anony", "chance_a", "models"}, *(required for required, _ in _LAYOUTS)
)


def read_votes(
    path: FilePath,
    *,
    name: str | None = None,
    text: bool = False,
    salt: bytes = _SALT_OF_THIS_PROCESS,
    skipped: Counter[str] | None = None,
    progress: Progress | None = None,
) -> Iterator[Vote]:
    """Stream a file's votes, excluded ones too. A `FormatError` may come after some of them.

    `name` stands for the file in errors. `text` keeps the conversations. `salt` keys the hash
    that replaces IP addresses, and is random unless given. `skipped` is filled with
    counts of rows by reason, and `progress` is given the share read so far.
    """

    def described(battle: Battle) -> keys.Described:
        return keys.describe(_vote(battle, text=text, salt=salt), battle)

    skipped = Counter() if skipped is None else skipped
    return keys.with_keys(scan(path, described, name=name, skipped=skipped, progress=progress))


def scan(
    path: FilePath,
    convert: Callable[[Battle], T],
    *,
    skipped: Counter[str],
    name: str | None = None,
    needs_text: bool = True,
    progress: Progress | None = None,
) -> Iterator[T]:
    """Pass each battle through `convert`, giving any error its file and row."""
    wanted = _VOTE_FIELDS | conversations.PROMPT_FIELDS
    if needs_text:
        wanted |= conversations.TEXT_AND_STYLE_FIELDS
    name = name or os.fspath(path)
    records = read_records(path, name=name, headers=_HEADERS, wanted=wanted, progress=progress)
    layout = None
    models: set[str] = set()
    for row, fields, from_table in records:
        try:
            layout = layout or _layout(fields.keys())
            if from_table and layout is arenas.ringside:
                fields = {field: unescape_cell(cell) for field, cell in fields.items()}
            for battle in layout(fields):
                if isinstance(battle, str):
                    skipped[battle] += 1
                elif battle.model_a == battle.model_b:
                    skipped[arenas.SAME_MODEL] += 1
                else:
                    models.update(battle[:2])
                    check_model_count(len(models))
                    yield convert(battle)
        except FormatError as error:
            if not (layout and from_table and _is_margin(fields)):
                raise error.at(name, row) from None


def _is_margin(fields: Fields) -> bool:
    """A spreadsheet's row with only a note or a number beside the votes' columns."""
    return all(is_empty(fields.get(field)) for field in _VOTE_FIELDS - {"id"})


def check_model_count(count: int) -> None:
    if count > limits.MAX_MODELS:
        raise FormatError(f"more than the limit of {limits.MAX_MODELS:,} models")


def _layout(names: Set[str]) -> Layout:
    for required, make in _LAYOUTS:
        if required <= names:
            return make()
    raise FormatError(f"not a known layout of votes: it {describe_missing(names, _HEADERS)}")


def _vote(battle: Battle, *, text: bool, salt: bytes) -> Vote:
    fields = battle.fields
    key = label(fields.get("vote_key"), "vote_key")
    if len(key) > limits.MAX_KEY_CHARACTERS:
        raise bad_value(
            "vote_key", key, f"over the limit of {limits.MAX_KEY_CHARACTERS} characters"
        )
    return Vote(
        model_a=battle.model_a,
        model_b=battle.model_b,
        outcome=battle.outcome,
        voter=details.voter(fields, salt),
        time=details.time(fields),
        category=details.category(fields),
        style_a=conversations.style(fields, "a"),
        style_b=conversations.style(fields, "b"),
        conversation_a=conversations.conversation(fields, "a") if text else None,
        conversation_b=conversations.conversation(fields, "b") if text else None,
        excluded_reason=details.excluded_reason(fields),
        chance_a=battle.chance_a,
        key=key,
        prompt=conversations.prompt_id(fields),
        tags=details.tags(fields),
        language=details.short_text(fields, ("language", "lang")),
        topic=details.short_text(fields, ("topic",)),
        network=details.network(fields, salt),
    )


def describe_skips(skipped: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in Counter(skipped).most_common())
    return f"Skipped: {reasons}." if reasons else ""
