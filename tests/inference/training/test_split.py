from random import Random

import pytest

from inference.errors import PermanentError
from inference.training.evaluation import evaluate
from inference.training.split import MIN_PAIRS, prompt_of, split_pairs
from tests import taste


def votes(count, prompt, voter):
    return [taste.pair(f"Q{prompt(n)}", "Yes.", "No.", voter(n)) for n in range(count)]


def arenas():
    rng = Random(0)
    yield votes(500, lambda n: n, lambda n: f"v{n % 50}")
    yield votes(2000, lambda n: rng.randrange(13), lambda n: f"v{rng.randrange(100)}")
    yield votes(300, lambda n: n if n % 3 else "hello", lambda n: f"v{n % 40}")
    yield votes(300, lambda n: n // 2, lambda n: f"v{n % 20}" if n < 150 else "")
    yield votes(200, lambda n: n, lambda n: f"v{n % 5}")


@pytest.mark.parametrize("pairs", list(arenas()))
def test_no_prompt_or_voter_is_on_both_sides(pairs):
    split = split_pairs(pairs)
    for key in (prompt_of, lambda pair: pair.voter_key):
        assert set(map(key, split.training)) & set(map(key, split.held_out)) <= {""}
    assert split.voters_held_out
    assert len(split.training) >= len(pairs) / 2
    assert len(split.training) + len(split.held_out) + split.unused == len(pairs)
    assert split == split_pairs(pairs)


@pytest.mark.parametrize(
    "voter", [lambda n: "", lambda n: "one", lambda n: "one" if n > 4 else "2"]
)
def test_without_enough_voters_only_prompts_are_held_out_and_it_says_so(voter):
    split = split_pairs(votes(300, lambda n: n // 3, voter))
    assert (len(split.held_out), split.unused, split.voters_held_out) == (60, 0, False)
    assert not set(map(prompt_of, split.training)) & set(map(prompt_of, split.held_out))


@pytest.mark.parametrize("voters", [0, 1, 3, 7, 50])
def test_the_least_number_of_votes_is_enough(voters):
    assert split_pairs(taste.pairs(MIN_PAIRS, voters=voters)).is_enough


@pytest.mark.parametrize(
    ("count", "prompts", "reason"), [(49, 49, "at least 50 .* found 49;"), (500, 2, "more prompts")]
)
def test_too_little_is_refused_with_what_to_change(count, prompts, reason):
    with pytest.raises(PermanentError, match=reason):
        split_pairs(votes(count, lambda n: n % prompts, str))


def by_length(longer_wins, key=str):
    replies = [("Longer.", "Short") if won else ("Short", "Longer.") for won in longer_wins]
    return [taste.pair(key(n), *each, key(n)) for n, each in enumerate(replies)]


@pytest.mark.parametrize("longer_share", [0.5, 0.1])
def test_a_model_that_guesses_hardly_ever_passes(longer_share):
    rng = Random(1)
    passes = sum(
        evaluate(
            by_length([rng.random() < longer_share for _ in range(40)]),
            [rng.gauss() for _ in range(40)],
        ).beats_baseline
        for _ in range(1000)
    )
    assert passes <= 8


def test_a_model_that_has_learnt_only_length_does_not_pass():
    won = [n % 5 > 0 for n in range(500)]
    found = evaluate(by_length(won), [1 if each else -1 for each in won])
    assert (found.accuracy, found.length_baseline, found.beats_baseline) == (0.8, 0.8, False)


def test_votes_that_share_prompts_prove_less_than_as_many_apart():
    won, margins = [n % 2 for n in range(100)], [1] * 80 + [-1] * 20
    apart = evaluate(by_length(won), margins)
    together = evaluate(by_length(won, lambda n: str(n // 20)), margins)
    assert (apart.accuracy_error, together.accuracy_error) == pytest.approx((0.0402, 0.2), abs=1e-4)
    assert (apart.beats_baseline, together.beats_baseline) == (True, False)
