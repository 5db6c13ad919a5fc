import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.battles.characters.card_files import MAX_CARD_BYTES, CardError, read_card
from arena.battles.characters.cards import parse_card
from arena.battles.models import Character
from arena.battles.turns.history import greeting_of, opening_of
from tests.arena.battles.characters.cards import FIELDS, as_json, as_png, card, encoded

PNG = as_png(chara=encoded(card()))
TEXT = as_json(card()).decode()
EXPECTED = {
    "name": "Zoë",
    "description": "Calm",
    "memory": "{{char}} keeps bees.\n\nPersonality: Calm\n\nScenario: {{user}} visits the hives.",
    "example_dialogue": "{{user}}: Ow\n{{char}}: Stand still.",
    "first_message": "Mind the bees, {{user}}.",
    "credit": "",
}


def with_card_after_the_pixels(png):
    start = png.index(b"tEXt") - 4
    end = start + 12 + int.from_bytes(png[start : start + 4])
    return png[:start] + png[end:-12] + png[start:end] + png[-12:]


SOUND = {
    "v2": TEXT.encode(),
    "v1": as_json(FIELDS),
    "v3": as_json(card(nickname="") | {"spec": "chara_card_v3"}),
    "pygmalion beside v1": as_json(FIELDS | {"char_name": "Old"}),
    "nulls": as_json(card(creator_notes=None, character_book=None)),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "windows": TEXT.encode("cp1252"),
    "typed line breaks": TEXT.replace("\\n", "\n").encode(),
    "png": PNG,
    "after the pixels": with_card_after_the_pixels(PNG),
    "capital keyword": as_png(Chara=encoded(card())),
    "packed": as_png(chara=encoded(card()), packed=True),
    "international": as_png(chara=encoded(card()), packed=True, international=True),
    "v3 beside v2": as_png(ccv3=encoded(card()), chara=encoded(card(name="Old"))),
}
FAULTY = {
    "is empty": b" \n",
    "line 1, column 9": b'{"name" 1}',
    "a list, not a JSON object": b"[]",
    "nested too deeply": b"[" * 100_000,
    "thousands of digits": b"1" * 5000,
    "spec is 'lorebook_v3'": as_json({"spec": "lorebook_v3"}),
    "data, which is missing": as_json({"spec": "chara_card_v2", **FIELDS}),
    "has no name": as_json(card(name=" ")),
    "has no description": as_json({"name": "a-package", "version": "1.0"}),
    "first_mes is a number, not text": as_json(card(first_mes=7)),
    "entries is text, not a list": as_json(card(character_book={"entries": "x"})),
    "JPEG": b"\xff\xd8\xff\xe0",
    "no card in it": as_png(comment="hello"),
    "cut short": PNG[:200],
    "checksum": PNG[:100] + b"!" + PNG[101:],
    "not valid base64": as_png(chara="not base64!"),
    "unpacks to more": as_png(chara="A" * (MAX_CARD_BYTES + 1), packed=True),
    "larger than the limit": b" " * (MAX_CARD_BYTES + 1),
}


@pytest.mark.parametrize("form", SOUND)
def test_every_form_of_a_card_gives_the_same_character(form):
    assert parse_card(read_card(SOUND[form])).fields == EXPECTED


@pytest.mark.parametrize("fault", FAULTY)
def test_a_malformed_card_has_its_fault_named(fault):
    with pytest.raises(CardError, match=fault):
        parse_card(read_card(FAULTY[fault]))


def test_the_creators_notes_reach_voters_and_not_models():
    fields = parse_card(card(creator_notes="About {{char}}.", creator="Anon")).fields
    assert (fields["description"], fields["memory"]) == ("About Zoë.", EXPECTED["memory"])


def test_the_system_prompt_leads_the_memory():
    memory = parse_card(card(system_prompt="{{original}} Be brief.")).fields["memory"]
    assert memory == f"Be brief.\n\n{EXPECTED['memory']}"


def test_constant_lore_is_used_and_the_rest_is_reported():
    entries = [{"content": "Bees hum.", "constant": True}, {"content": "Wasps.", "keys": ["wasp"]}]
    parsed = parse_card(card(character_book={"entries": entries}))
    assert parsed.fields["memory"] == f"{EXPECTED['memory']}\n\nBees hum."
    assert parsed.unused == ["lorebook entries that need a keyword"]


def test_a_pygmalion_card_has_all_its_parts():
    document = {"char_name": "Zoë", "char_persona": "Keeps bees.", "world_scenario": "June."}
    document |= {"char_greeting": "Mind the bees.", "example_dialogue": "You: Ow"}
    assert parse_card(document).fields == {
        "name": "Zoë",
        "description": "Keeps bees.",
        "memory": "Keeps bees.\n\nScenario: June.",
        "example_dialogue": "You: Ow",
        "first_message": "Mind the bees.",
        "credit": "",
    }


def test_a_v3_card_reaches_the_models_by_its_nickname_without_comments_or_decorators():
    document = card(
        nickname="Z",
        description="<BOT> keeps bees.{{// Does {{char}} need more? }}",
        first_mes="{{Char}} offers {{random:honey,mead}}.",
        character_book={"entries": [{"content": "@@depth 2\n@@@role x\nHum.", "constant": True}]},
    )
    opening = opening_of(character := Character(**parse_card(document).fields))
    assert opening["greeting"] in ("Z offers honey.", "Z offers mead.")
    assert {greeting_of(character) for _ in range(20)} == {opening["greeting"]}
    assert opening["persona"]["memory"] == (
        "Z keeps bees.\n\nPersonality: Calm\n\nScenario: User visits the hives.\n\nHum."
    )


def test_lore_follows_its_order_and_its_decorators():
    entries = [
        {"content": "Second.", "constant": True, "insertion_order": 9},
        {"content": "@@activate\n@@dont_activate\nFirst.", "insertion_order": 1},
        {"content": "@@activate\nOff.", "enabled": False},
        *(
            {"content": f"@@{rule}\nNo.", "constant": True}
            for rule in ("dont_activate", "is_greeting 1", "activate_only_after 5")
        ),
    ]
    memory = parse_card(card(character_book={"entries": entries})).fields["memory"]
    assert memory == f"{EXPECTED['memory']}\n\nFirst.\n\nSecond."


@given(st.sampled_from(list(SOUND.values())), st.integers(0, 600), st.binary(max_size=8))
def test_a_damaged_file_is_read_or_refused(data, place, junk):
    with suppress(CardError):
        assert parse_card(read_card(data[:place] + junk + data[place + 4 :])).fields["name"]


_KEYS = st.sampled_from([*FIELDS, "character_book", "entries", "content", "constant", "creator"])
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2),
    max_leaves=5,
)


@given(st.dictionaries(_KEYS, _VALUES, max_size=3))
def test_any_values_are_read_or_refused(changes):
    with suppress(CardError):
        fields = parse_card(read_card(json.dumps(card(**changes)).encode())).fields
        assert all(isinstance(value, str) for value in fields.values())
