import json

import pytest

from ratings.formats.battles import read_battles

VOTE = {"model_a": "heron", "model_b": "wren", "winner": "tie"}


def chat(text):
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]


ASKED = {
    "prompt": lambda text: {"prompt": text},
    "question_id": lambda text: {"question_id": text},
    "instruction": lambda text: {"instruction": text},
    "first message": lambda text: {"conversation_a": chat(text)},
}


@pytest.mark.parametrize("field", ASKED)
def test_votes_on_one_prompt_share_its_number(save, field):
    rows = [VOTE | ASKED[field](text) for text in ("Why?", "How?", " Why? ", "")]
    assert read_battles([save(rows)]).prompt.tolist() == [0, 1, 0, -1]


def test_a_prompt_is_known_in_any_layout_and_its_text_is_not_kept(read):
    arena_55k = {"model_a": "x", "model_b": "y", "prompt": json.dumps(["Why?", "And then?"])}
    arena_55k |= {"winner_model_a": 1, "winner_model_b": 0, "winner_tie": 0}
    rows = [arena_55k, *(VOTE | ask("Why?") for ask in ASKED.values())]
    (prompt,) = {read([row])[0].prompt for row in rows}
    assert (len(prompt), "Why" in prompt) == (32, False)


def test_a_file_without_prompts_has_no_such_column(save):
    assert read_battles([save([VOTE])]).prompt is None


def test_a_conversation_that_was_cut_short_is_still_rated(save):
    assert read_battles([save([VOTE | {"conversation_a": '[{"role": "us'}])]).num_battles == 1
