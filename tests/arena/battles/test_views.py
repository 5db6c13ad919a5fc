import pytest

from arena.battles.models import Conversation, Voter
from arena.battles.voters import COOKIE_NAME, Visitor
from arena.submissions.models import StageRun, Status
from tests.arena.battles.factories import make_battle, make_character, make_vote, make_voter
from tests.arena.submissions.factories import make_submission


def visitor_of(client, user=None):
    client.get("/")
    return Visitor.of({COOKIE_NAME: client.cookies[COOKIE_NAME].value}, user)


def test_opening_the_page_stores_nothing(client, models):
    assert client.get("/").cookies[COOKIE_NAME]["httponly"]
    assert not Voter.objects.exists()
    assert not Conversation.objects.exists()


def test_the_cookie_is_kept_and_an_altered_one_is_replaced(client, models):
    first = visitor_of(client)
    assert visitor_of(client) == first
    client.cookies[COOKIE_NAME] = "x" + client.cookies[COOKIE_NAME].value
    assert visitor_of(client).browser not in ("", first.browser)


def test_waiting_shows_each_stage_and_download(client, db):
    pending = make_submission("osprey", status=Status.PENDING)
    StageRun.objects.create(
        submission=pending, run=1, stage="fetch", bytes_done=2**20, bytes_total=2**22
    )
    text = client.get("/").text
    assert "Waiting for two models" in text
    assert "Stage: fetch, 1 MB of 4 MB" in text


def test_the_waiting_page_is_told_of_changes_only(client, db):
    url, headers = "/battles/waiting/", {"X-Version": client.get("/").context["version"]}
    assert client.get(url, headers=headers).status_code == 204
    make_submission("kestrel")
    assert "kestrel" in client.get(url, headers=headers).text
    make_submission("marlin")
    assert client.get(url)["HX-Refresh"] == "true"


def test_a_character_greets_the_voter(client, models):
    make_character("wren", first_message="{{char}} waves. <b>Hello</b>")
    assert "Wren waves. &lt;b&gt;Hello" in client.get("/?character=wren").text


@pytest.mark.parametrize("slug", ["nobody", "%00"])
def test_an_unknown_character_is_not_found(client, models, slug):
    assert client.get(f"/?character={slug}").status_code == 404


def test_a_reopened_battle_names_its_models_only_after_the_vote(client, models):
    battle = make_battle(*models, voter=visitor_of(client).voter())
    url = f"/battles/{battle.conversation_id}/"
    assert "Hello." in client.get(url).text
    assert "kestrel" not in client.get(url).text
    make_vote(*models, battle=battle, excluded_reason="leak")
    assert "kestrel_v1" in client.get(url).text
    assert "A reply said which model wrote it." in client.get(url).text


def test_another_voters_battle_is_not_found(client, models):
    visitor_of(client)
    assert client.get(f"/battles/{make_battle(*models).conversation_id}/").status_code == 404


def test_an_account_takes_over_its_browsers_votes_and_is_one_voter_everywhere(db, developer):
    anonymous = Visitor("laptop").voter()
    assert Visitor("laptop", developer).voter() == anonymous
    assert Visitor("phone", developer).voter() == anonymous
    assert Visitor("laptop").voter() != anonymous


def test_a_visitor_may_open_just_the_conversations_that_they_list(developer, rival):
    voters = [make_voter("laptop"), make_voter("phone"), make_voter("laptop", kind="product")]
    voters += [make_voter(user=developer), make_voter(user=rival)]
    for voter in voters:
        voter.conversations.create()
    for user, own in [(None, {voters[0]}), (developer, {voters[0], voters[3]})]:
        visitor = Visitor("laptop", user)
        assert {each.voter for each in visitor.conversations()} == own
        assert set(filter(visitor.speaks_for, voters)) == own


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("2001:db8::1", "2001:db8::2", True),
        ("2001:db8::1", "2001:db8:0:1::1", False),
        ("::ffff:192.0.2.1", "192.0.2.1", True),
        ("::ffff:192.0.2.1", "::ffff:192.0.2.2", False),
    ],
)
def test_addresses_are_limited_by_subscriber(one, other, is_same):
    assert (Visitor.of({}, None, one).address == Visitor.of({}, None, other).address) == is_same
