"""Holds out whole prompts and whole voters, so that memory of either earns a model nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from inference.errors import PermanentError
from inference.training.job import Pair

HELD_OUT_SHARE = 0.2
MIN_TRAINING = 30
MIN_HELD_OUT = 20
MIN_PAIRS = MIN_TRAINING + MIN_HELD_OUT
# Fewer would leave the verdict to luck, so a small arena holds out a larger share.
WANTED_HELD_OUT = 40
MOST_HELD_OUT = 2000
ATTEMPTS = 5


@dataclass(frozen=True)
class Split:
    training: list[Pair]
    held_out: list[Pair]
    unused: int
    voters_held_out: bool

    @property
    def is_enough(self) -> bool:
        return len(self.training) >= MIN_TRAINING and len(self.held_out) >= MIN_HELD_OUT


def split_pairs(pairs: Sequence[Pair], seed: int = 0) -> Split:
    """Where a few people cast most votes, or nobody is named, only prompts are held out."""
    if len(pairs) < MIN_PAIRS:
        raise PermanentError(
            f"Training needs at least {MIN_PAIRS} decided votes with their text, and found"
            f" {len(pairs)}; collect more votes or widen the filters."
        )
    wanted = min(max(HELD_OUT_SHARE * len(pairs), WANTED_HELD_OUT), MOST_HELD_OUT)
    wanted, rng = min(wanted, len(pairs) - MIN_TRAINING, 0.4 * len(pairs)), Random(seed)
    prompts = [prompt_of(pair) for pair in pairs]
    for by_voter in (True, False):
        for _ in range(ATTEMPTS):
            split = _attempt(pairs, prompts, wanted, rng, by_voter=by_voter)
            keeps_most = len(split.training) >= len(pairs) / 2 and len(split.held_out) >= wanted / 4
            if split.is_enough and (keeps_most or not by_voter):
                return split
    raise PermanentError(
        "The votes are on too few different prompts to hold some out; collect votes on more"
        " prompts or widen the filters."
    )


def prompt_of(pair: Pair) -> str:
    """What the user first asked, so that the turns of a conversation stay together."""
    asked = next((each["content"] for each in pair.prompt if each["role"] == "user"), "")
    return " ".join(asked.casefold().split())


def _attempt(
    pairs: Sequence[Pair], prompts: list[str], wanted: float, rng: Random, *, by_voter: bool
) -> Split:
    voters = [pair.voter_key if by_voter else "" for pair in pairs]
    # An unnamed voter's vote may go to either side.
    named = Counter(filter(None, voters))
    held_voters = _draw(named, wanted * named.total() / len(pairs), rng)
    sizes = Counter(prompts)
    theirs = Counter(p for p, voter in zip(prompts, voters, strict=True) if voter in held_voters)
    others = Counter(p for p, v in zip(prompts, voters, strict=True) if v and v not in held_voters)
    # First the prompts that cost training least. One that everybody asks stays in training.
    order = sorted(sizes)
    rng.shuffle(order)
    order.sort(key=lambda prompt: (others[prompt] / sizes[prompt], not theirs[prompt]))
    held_prompts, held, taken = set(), 0, 0
    for prompt in order:
        usable = sizes[prompt] - others[prompt]
        if usable and held < wanted and taken + sizes[prompt] <= 1.25 * wanted:
            held_prompts.add(prompt)
            held, taken = held + usable, taken + sizes[prompt]
    training, held_out = [], []
    for pair, prompt, voter in zip(pairs, prompts, voters, strict=True):
        if prompt in held_prompts and (not voter or voter in held_voters):
            held_out.append(pair)
        elif prompt not in held_prompts and voter not in held_voters:
            training.append(pair)
    unused = len(pairs) - len(training) - len(held_out)
    return Split(training, held_out, unused, voters_held_out=bool(held_voters))


def _draw(sizes: Counter[str], wanted: float, rng: Random) -> set[str]:
    """Whole groups at random, up to about this many votes."""
    order, drawn, total = sorted(sizes), set(), 0
    rng.shuffle(order)
    for key in order:
        if total < wanted and total + sizes[key] <= 1.25 * wanted:
            drawn.add(key)
            total += sizes[key]
    return drawn
