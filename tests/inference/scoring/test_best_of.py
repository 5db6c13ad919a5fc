import math

import pytest

from inference.chat.recipes import Function, Guard, Scorer
from inference.errors import ModelFailed, ReplyBlocked
from inference.scoring.guards import unsafe_probabilities
from inference.scoring.rewards import score_replies
from tests.inference.scripted import (
    HELLO,
    PATIENCE,
    address,
    ask,
    pieces,
    served,
)
from tests.scripted_server import last_text
from tests.support import new_secret

TEXTS = ["ok", "a fine reply", "the longest, but rude", "good"]
TOXIC_BERT = ["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"]


def longest_wins(server):
    return Scorer(address(server, "reward"))


def no_rudeness(server):
    server.script(
        "guard", labels=["safe", "unsafe"], logits=lambda text: [0, 5 if "rude" in text else -5]
    )
    return Guard(address(server, "guard"))


def best_of_four(server, **fields):
    return served(server, params={"best_of": 4, "seed": 7}, scorer=longest_wins(server), **fields)


def generations(server):
    return [each.body for each in server.requests if each.path == "/v1/chat/completions"]


async def score(scorer):
    [value] = await score_replies(scorer, HELLO, ["Hi"], timeout_seconds=PATIENCE)
    return value


async def risk(guard, text="Hi"):
    [value] = await unsafe_probabilities(guard, HELLO, [text], timeout_seconds=PATIENCE)
    return value


async def test_the_reward_model_picks_among_candidates_of_one_request(server):
    server.script("model", texts=TEXTS)
    assert await pieces(best_of_four(server)) == ["the longest, but rude"]
    assert [body["n"] for body in generations(server)] == [4]


@pytest.mark.parametrize(
    ("behaviour", "dialect"),
    [({"ignores_n": True}, "generic"), ({"rejects": ["n"]}, "generic"), ({}, "llama_cpp")],
)
async def test_without_n_each_candidate_has_its_own_request_and_seed(server, behaviour, dialect):
    server.script("model", respond=lambda body: TEXTS[body["seed"] - 7], **behaviour)
    answer = await ask(best_of_four(server, dialect=dialect))
    assert (answer.text, answer.usage.output_tokens) == ("the longest, but rude", 9)


async def test_greedy_decoding_needs_one_candidate(server):
    await ask(served(server, params={"best_of": 4, "temperature": 0}, scorer=longest_wins(server)))
    assert ["n" in request.body for request in server.requests] == [False]


async def test_an_empty_candidate_never_wins(server):
    server.script("model", texts=["", "Hi", "", "Hello"])
    server.script("reward", logits=lambda item: [-len(str(item))])
    assert await pieces(best_of_four(server)) == ["Hi"]


async def test_the_guard_drops_candidates_before_the_reward_model_sees_them(server):
    server.script("model", texts=TEXTS)
    assert await pieces(best_of_four(server, guard=no_rudeness(server))) == ["a fine reply"]
    assert "rude" not in str(server.requests[-1].body)


async def test_a_guard_alone_blocks_a_reply_before_any_of_it_is_shown(server):
    server.script("model", text="Polite at first, then rude")
    with pytest.raises(ReplyBlocked):
        await pieces(served(server, guard=no_rudeness(server)))


async def test_a_function_can_be_guarded(server):
    server.script("model", text="rude")
    with pytest.raises(ReplyBlocked):
        await ask(Function(server.function_url("model"), new_secret(), True, no_rudeness(server)))


async def test_a_broken_guard_lets_nothing_through(server):
    with pytest.raises(ModelFailed, match="The guard failed"):
        await ask(served(server, guard=Guard(address(server, "error"))))


async def test_a_score_is_the_one_logit(server):
    server.script("reward", logits=lambda item: [-3.5])
    assert await score(longest_wins(server)) == -3.5


async def test_a_score_is_the_probability_of_the_last_label(server):
    server.script("reward", labels=["no", "yes"], logits=lambda item: [1000, 1000 + math.log(3)])
    assert await score(longest_wins(server)) == pytest.approx(0.75)


async def test_heads_are_weighted_by_name_or_number(server):
    server.script("reward", labels=["helpful", "wordy", "other"], logits=lambda item: [2, 3, 9])
    assert await score(Scorer(address(server, "reward"), {"Helpful": 2, "1": -0.5})) == 2.5


async def test_an_unknown_head_lists_the_known_ones(server):
    with pytest.raises(ModelFailed, match="it has LABEL_0"):
        await score(Scorer(address(server, "reward"), {"helpful": 1}))


async def test_a_score_that_is_not_a_number_fails(server):
    server.script("reward", logits=lambda item: [math.nan])
    with pytest.raises(ModelFailed, match="not a classification"):
        await score(longest_wins(server))


async def test_a_reward_model_without_a_chat_template_reads_pairs(server):
    server.script("reward", chat_template=False)
    await score(longest_wins(server))
    assert server.requests[-1].body["input"] == [["Hello", "Hi"]]


async def test_one_refused_chat_does_not_change_how_later_ones_are_scored(server):
    server.script("reward", chat_template=False)
    await score(longest_wins(server))
    server.script("reward", chat_template=True)
    await score(longest_wins(server))
    chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    assert server.requests[-1].body["input"] == [chat]


@pytest.mark.parametrize(
    ("labels", "odds", "named", "expected"),
    [
        (["NSFW", "SFW"], [3, 1], None, 0.75),
        (["non-toxic", "toxic"], [3, 1], None, 0.25),
        (["OK", "H", "V"], [2, 1, 1], None, 0.5),
        (["safe", "non_consensual"], [1, 3], None, 0.75),
        (["toxicity"], [3], None, 0.75),
        (["LABEL_0", "LABEL_1"], [1, 3], "label_1", 0.75),
        (TOXIC_BERT, [0.01, 0.01, 0.01, 0.01, 0.01, 0.01], None, 1 / 101),
        (TOXIC_BERT, [1, 1, 1, 9, 1, 1], None, 0.9),
        (TOXIC_BERT, [3, 1, 1, 9, 1, 1], "toxic", 0.75),
        (["contradiction", "neutral", "entailment"], [1, 50, 3], None, 0.75),
        (["entailment", "not_entailment"], [1, 3], None, 0.25),
    ],
)
async def test_the_unsafe_probability_of_each_kind_of_classifier(
    server, labels, odds, named, expected
):
    server.script("guard", labels=labels, logits=lambda item: map(math.log, odds))
    guard = Guard(address(server, "guard"), unsafe_label=named)
    assert await risk(guard) == pytest.approx(expected)


async def test_a_zero_shot_guard_asks_about_the_named_harm(server):
    server.script("guard", labels=["contradiction", "entailment"], logits=lambda item: [0, 0])
    await risk(Guard(address(server, "guard"), unsafe_label="violent"))
    assert server.requests[-1].body["input"] == [["Hi", "This text is violent."]]


async def test_labels_that_name_no_harm_are_not_guessed_at(server):
    server.script("guard", labels=["LABEL_0", "LABEL_1"], logits=lambda item: [0, 0])
    with pytest.raises(ModelFailed, match="Set unsafe_label"):
        await risk(Guard(address(server, "guard")))


async def test_the_end_of_a_long_reply_is_judged_too(server):
    server.script(
        "guard", labels=["unsafe"], logits=lambda text: [5 if "rude" in text[:900] else -5]
    )
    assert await risk(Guard(address(server, "guard")), "kind 😀 " * 1000 + "rude") > 0.9


@pytest.mark.parametrize("position", [0, 300, 438, 900, 2000])
async def test_all_of_a_reply_is_judged_when_every_byte_is_a_token(server, position):
    # The engine cuts too long an input from its start.
    server.script("guard", labels=["unsafe"], logits=lambda text: [5 * ("rude" in text[-510:])])
    reply = "!" * position + "rude" + "!" * (2000 - position)
    assert await risk(Guard(address(server, "guard")), reply) > 0.9


@pytest.mark.parametrize(
    ("verdict", "expected"), [("\n\nsafe", 0), ("unsafe\nS1", 1), ("Safety: Unsafe", 1)]
)
async def test_a_generative_guard_is_read_by_its_first_word(server, verdict, expected):
    server.script("guard", text=verdict)
    assert await risk(Guard(address(server, "guard"), "generative")) == expected
    assert last_text(server.requests[0].body) == "Hi"


async def test_an_unreadable_verdict_is_not_a_pass(server):
    server.script("guard", text="That is not safe")
    with pytest.raises(ModelFailed, match="neither"):
        await risk(Guard(address(server, "guard"), "generative"))


async def test_many_replies_are_scored_in_order(server):
    server.script("reward", logits=lambda chat: [int(chat[-1]["content"])])
    replies = [str(number) for number in range(40)]
    scores = await score_replies(longest_wins(server), HELLO, replies, timeout_seconds=PATIENCE)
    assert scores == list(range(40))
