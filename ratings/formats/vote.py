from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from ratings.formats.style import Style


class Outcome(StrEnum):
    A = "a"
    B = "b"
    TIE = "tie"
    BOTH_BAD = "both_bad"


SCORE_OF_A = {Outcome.A: 1.0, Outcome.B: 0.0, Outcome.TIE: 0.5, Outcome.BOTH_BAD: 0.5}


class Message(NamedTuple):
    role: str
    content: str


Conversation = tuple[Message, ...]


class Vote(NamedTuple):
    """One battle's verdict, whatever file it came from."""

    model_a: str
    model_b: str
    outcome: Outcome
    voter: str = ""
    time: datetime | None = None
    category: str = ""
    style_a: Style | None = None
    style_b: Style | None = None
    conversation_a: Conversation | None = None
    conversation_b: Conversation | None = None
    excluded_reason: str = ""
    # Where a judge gave a probability; `outcome` is its likelier side.
    chance_a: float | None = None
    key: str = ""  # The same whenever this vote is read again.
    former_key: str = ""  # What an earlier release stored it under, if that differs.
    prompt: str = ""  # A hash that the votes on one prompt share.
    # Where `key` depends on the rows before: a hash of what this row alone says.
    row_digest: int | None = None
    tags: tuple[str, ...] = ()
    language: str = ""  # As the file names it.
    topic: str = ""
    network: str = ""  # Where a guest voted from. All its guests are one source.

    @property
    def score_a(self) -> float:
        return SCORE_OF_A[self.outcome] if self.chance_a is None else self.chance_a
