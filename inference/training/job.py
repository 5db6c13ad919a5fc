"""A job's folder: what the site writes there, and what the training process answers."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

MOST_PAIRS = 50_000

Kind = Literal["reward", "dpo"]
Messages = list[dict[str, str]]
Record = TypeVar("Record", bound=BaseModel)


class Pair(BaseModel, frozen=True):
    """One decided vote. Its `voter_key` is blank if the voter is unknown."""

    prompt: Messages
    chosen: Messages
    rejected: Messages
    voter_key: str = ""

    def for_trl(self) -> dict[str, Messages]:
        return {"prompt": self.prompt, "chosen": self.chosen, "rejected": self.rejected}


class Options(BaseModel, frozen=True, extra="forbid"):
    """What is left out is chosen to suit the base and the number of pairs."""

    epochs: int | None = Field(default=None, ge=1, le=100)
    learning_rate: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    max_tokens: int = Field(default=512, ge=32, le=32768)
    seed: int = Field(default=0, ge=0, lt=2**31)


class Spec(BaseModel, frozen=True):
    kind: Kind
    base_folder: Path
    options: Options = Options()
    threads: int | None = None
    niceness: int = Field(default=10, ge=0, le=19)
    checkpoint_seconds: float = 60


class Progress(BaseModel, frozen=True):
    phase: Literal["loading", "training", "evaluating", "saving"] = "loading"
    step: int = 0
    total_steps: int = 0
    # Each is a step and the mean loss since the one before. There are 100 at most.
    losses: tuple[tuple[int, float], ...] = ()
    resumed_from: int = 0

    @property
    def fraction(self) -> float:
        """The last twentieth is for the held-out pairs and for saving."""
        return 0.95 * self.step / self.total_steps if self.total_steps else 0


class Result(BaseModel, frozen=True):
    """Shares are of the held-out pairs, from 0 to 1."""

    accuracy: float
    accuracy_error: float  # One standard error, clustered.
    length_baseline: float
    beats_baseline: bool
    train_pairs: int
    held_out_pairs: int
    unused_pairs: int  # They share a prompt or a voter with both sides.
    voters_held_out: bool  # False if there were too few, and only prompts were held out.
    epochs: int
    learning_rate: float


class Failure(BaseModel, frozen=True):
    reason: str  # One sentence that says what to change.


@dataclass(frozen=True)
class Job:
    """The job is over once it has a result or a failure. Until then, running it resumes it."""

    folder: Path

    @property
    def model(self) -> Path:
        """The reward model or the adapter. It is whole once there is a result."""
        return self.folder / "model"

    @property
    def unfinished_model(self) -> Path:
        return self.folder / "model.partial"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    @property
    def unfinished_checkpoint(self) -> Path:
        return self.folder / "checkpoint.partial"

    @property
    def pairs_file(self) -> Path:
        return self.folder / "pairs.jsonl"

    def create(self, spec: Spec, pairs: Iterable[Pair]) -> None:
        """Of too many pairs, the last are kept. The spec is written after them all."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Other pairs are split otherwise, so an earlier attempt may have learnt the held-out ones.
        self.checkpoint.unlink(missing_ok=True)
        with self.pairs_file.open("w", encoding="utf-8") as file:
            file.writelines(f"{pair.model_dump_json()}\n" for pair in deque(pairs, MOST_PAIRS))
        self.write(spec)

    def pairs(self) -> list[Pair]:
        with self.pairs_file.open("rb") as file:
            return [Pair.model_validate_json(line) for line in file]

    def read(self, kind: type[Record]) -> Record | None:
        """The job's `Spec`, `Progress`, `Result` or `Failure`, if it has one yet.

        One that a power cut has damaged counts as none.
        """
        try:
            return kind.model_validate_json(self._file_of(kind).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def write(self, record: BaseModel) -> None:
        target = self._file_of(type(record))
        unfinished = target.with_suffix(".partial")
        unfinished.write_text(record.model_dump_json(), encoding="utf-8")
        unfinished.replace(target)

    def _file_of(self, kind: type[BaseModel]) -> Path:
        return self.folder / f"{kind.__name__.lower()}.json"
