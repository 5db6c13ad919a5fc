from collections import Counter

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from inference.engines.transformers.decoding.sampling import Sampler, Sampling, shortlist


def draws(logits, count, index=0, **options):
    sampler = Sampler(Sampling(**options), index)
    return [sampler.draw(torch.tensor(logits)) for _ in range(count)]


@given(
    seed=st.integers(0, 50),
    temperature=st.sampled_from([0.3, 1.0, 4.0]),
    top_k=st.sampled_from([1, 40, 5000]),
    top_p=st.sampled_from([0.1, 0.9, 1.0]),
    min_p=st.sampled_from([0.0, 0.05, 1.0]),
)
def test_the_distribution_is_that_of_transformers(seed, temperature, top_k, top_p, min_p):
    logits = 2 * torch.randn(2000, generator=torch.Generator().manual_seed(seed))
    warpers = transformers.LogitsProcessorList(
        [
            transformers.TemperatureLogitsWarper(temperature),
            transformers.TopKLogitsWarper(top_k),
            transformers.TopPLogitsWarper(top_p),
            transformers.MinPLogitsWarper(min_p),
        ]
    )
    expected = warpers(None, logits[None].clone())[0].softmax(0)
    tokens, weights = shortlist(logits, Sampling(temperature, top_k, top_p, min_p))
    actual = torch.zeros(2000).index_add(0, tokens, weights / weights.sum())
    assert (actual - expected).abs().sum() < 1e-3


def test_tokens_are_drawn_in_proportion():
    counts = Counter(draws(torch.tensor([0.7, 0.0, 0.2, 0.1]).log().tolist(), 3000, seed=1))
    assert [counts[token] / 3000 for token in (0, 2, 3)] == pytest.approx([0.7, 0.2, 0.1], abs=0.03)
    assert 1 not in counts


def test_the_presence_penalty_is_paid_once():
    assert draws([3.0, 2.5, 0.0], 4, temperature=0, presence_penalty=1.0) == [0, 1, 0, 0]


def test_the_frequency_penalty_is_paid_for_each_use():
    assert draws([3.0, 0.5], 5, temperature=0, frequency_penalty=1.0) == [0, 0, 0, 1, 0]


def test_neighbouring_seeds_share_no_candidate():
    flat = [0.0] * 50
    assert draws(flat, 9, index=1, seed=1) == draws(flat, 9, index=1, seed=1)
    assert draws(flat, 9, index=1, seed=1) != draws(flat, 9, index=0, seed=2)


def test_a_vanishing_temperature_is_greedy():
    assert draws([1.0, 30.0], 3, temperature=1e-300) == [1, 1, 1]


def test_the_repetition_penalty_is_that_of_transformers():
    logits, seen = torch.randn(50, generator=torch.Generator().manual_seed(0)), [3, 19, 7]
    sampler = Sampler(Sampling(temperature=0, repetition_penalty=3), 0, prompt=tuple(seen))
    reference = transformers.RepetitionPenaltyLogitsProcessor(3.0)
    for _ in range(20):
        seen.append(int(reference(torch.tensor([seen]), logits[None].clone()).argmax()))
        assert sampler.draw(logits) == seen[-1]
    assert seen[3:] != [int(logits.argmax())] * 20
