import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.battles.models import Character, Conversation, Vote
from arena.core.models import AuditEntry
from tests.arena.battles.characters.cards import as_png, card, encoded
from tests.arena.battles.factories import make_battle, make_character, make_vote, make_voter
from tests.arena.submissions.factories import make_submission

URL = "/api/v1/characters/"


@pytest.fixture
def client(api, operator):
    Character.objects.all().delete()
    return api(operator)


def send_card(client, data):
    return client.post(f"{URL}import/", {"file": SimpleUploadedFile("c", data)}, format="multipart")


def test_a_new_character_is_listed_and_audited(client):
    assert client.post(URL, {"name": "Old Wren"}).status_code == 201
    (listed,) = client.get(URL).json()["results"]
    assert (listed["slug"], listed["enabled"]) == ("old-wren", True)
    assert AuditEntry.objects.filter(action="create character", target="old-wren").exists()


def test_every_name_gets_a_slug_of_its_own(client):
    slugs = [client.post(URL, {"name": n}).json()["slug"] for n in ("Al", "Al", "猫", "Import")]
    assert slugs == ["al", "al-2", "character", "import-2"]


def test_a_category_keeps_its_first_spelling(client):
    make_character(category="Poems")
    assert client.post(URL, {"name": "Al", "category": "poems"}).json()["category"] == "Poems"


def test_all_faults_are_named_at_once(client):
    response = client.post(URL, {"slug": "a b", "memory": "x" * 20_001, "colour": "red"})
    assert set(response.json()) == {"name", "slug", "memory", "colour"}


def test_disabling_changes_nothing_else(client):
    make_character("wren")
    before = client.get(f"{URL}wren/").json()
    assert client.patch(f"{URL}wren/", {"enabled": False}).json() == before | {"enabled": False}


def test_votes_outlive_their_character(client):
    pair = make_submission("ada"), make_submission("bo")
    conversation = Conversation.objects.create(voter=make_voter(), character=make_character("wren"))
    make_vote(*pair, battle=make_battle(*pair, conversation=conversation), category="roleplay")
    assert client.delete(f"{URL}wren/").status_code == 204
    assert (client.get(f"{URL}wren/").status_code, Vote.objects.get().category) == (404, "roleplay")


def test_a_card_becomes_a_character(client):
    made = send_card(client, as_png(chara=encoded(card(alternate_greetings=["Hi"])))).json()
    assert (made["slug"], made["category"]) == ("zoe", "roleplay")
    assert made["unused"] == ["alternate greetings"]


def test_the_same_card_again_is_a_conflict(client):
    statuses = [send_card(client, json.dumps(card()).encode()).status_code for _ in range(2)]
    assert (statuses, Character.objects.count()) == ([201, 409], 1)


@pytest.mark.parametrize("text", ["x" * 8001, "a\0b", "\ud800"], ids=["long", "nul", "surrogate"])
def test_text_that_cannot_be_kept_is_named_as_the_card_names_it(client, text):
    response = send_card(client, json.dumps(card(first_mes=text)).encode())
    assert response.json()["file"][0].startswith("The card's first_mes: ")


def test_only_operators_get_in(api, developer):
    assert [api(who).post(URL, {"name": "Al"}).status_code for who in (None, developer)] == [
        401,
        403,
    ]
