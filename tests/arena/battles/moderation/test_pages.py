import pytest

from arena.battles.models import Report, Vote
from arena.battles.voting.exclusions import flag_voter
from tests.arena.battles.factories import make_battle, make_vote
from tests.arena.submissions.factories import make_submission

PAGES = ["votes/", "votes/{vote}/", "voters/", "voters/{voter}/", "reports/", "imports/"]


@pytest.fixture
def vote(client, operator):
    client.force_login(operator)
    pair = make_submission("ada"), make_submission("bo")
    battle = make_battle(*pair, turns=[("Hi", "<script>rude</script>", "Hello")])
    Report.objects.create(turn=battle.turns.get(), side="a", submission=pair[0])
    return make_vote(*pair, battle=battle)


@pytest.mark.parametrize("page", PAGES)
def test_a_page_opens_only_for_operators(client, vote, developer, page):
    url = "/operate/" + page.format(vote=vote.pk, voter=vote.voter_id)
    assert client.get(url).status_code == 200
    client.force_login(developer)
    assert client.get(url).status_code == 403


def test_a_flagged_voter_is_shown_with_the_evidence(client, vote):
    evidence = {"model": "ada_v1", "wins": 30, "ties": 0, "losses": 1, "e_value": 4321.0}
    flag_voter(vote.voter, actor=None, reason="Always picks ada.", evidence=evidence)
    assert "Always picks ada." in client.get("/operate/voters/?standing=flagged").text
    assert "30–0–1" in client.get(f"/operate/voters/{vote.voter_id}/").text


def test_a_voided_vote_is_listed_with_its_reason(client, vote):
    back = "/operate/votes/?counted=false"
    assert "No vote matches" in client.get(back).text
    form = {"action": "void", "next": back}
    response = client.post(f"/operate/votes/{vote.pk}/change/", form, follow=True)
    assert response.redirect_chain == [(back, 302)]
    assert "An operator voided this vote." in response.text


def test_an_action_never_leads_to_another_site(client, vote):
    form = {"action": "void", "next": "//example.com/"}
    assert client.post(f"/operate/votes/{vote.pk}/change/", form).url == "/operate/votes/"


def test_a_reported_reply_is_shown_as_text(client, vote):
    assert "&lt;script&gt;rude" in client.get("/operate/reports/").text


def test_a_faulty_filter_is_named(client, vote):
    assert "Null characters" in client.get("/operate/votes/?submission=%00").text


@pytest.mark.parametrize(
    "model", ["vote", "voter", "battle", "conversation", "character", "report"]
)
def test_the_admin_lists_and_adds_nothing(client, vote, model):
    assert client.get(f"/admin/battles/{model}/").status_code == 200
    assert client.get(f"/admin/battles/{model}/add/").status_code == 403


def test_the_admin_cannot_edit_a_vote(client, vote):
    url = f"/admin/battles/vote/{vote.pk}/change/"
    assert client.get(url).status_code == 200
    assert client.post(url, {"outcome": "b"}).status_code == 403
    assert Vote.objects.get().outcome == "a"
