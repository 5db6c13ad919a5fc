import json
import uuid

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

from arena.accounts.models import User
from arena.battles.models import Battle, Comment, Report, Turn, Vote, VoteChange
from arena.battles.privacy.erasure import erase_conversation
from arena.battles.voters import Product
from arena.submissions.models import Status, Submission
from tests.arena.battles.factories import make_character
from tests.arena.battles.fixtures import models  # noqa: F401
from tests.arena.submissions.factories import make_submission

pytestmark = pytest.mark.usefixtures("models")


class Embedded:
    """One battle, as a chat product drives it."""

    def __init__(self, client, voter="ann", **fields):
        self.client = client
        self.opened = client.post("/api/v1/battles/", {"voter": voter, **fields})
        self.url = f"/api/v1/battles/{self.opened.json().get('id')}/"

    def say(self, text="Which way?", **options):
        return self.client.post(f"{self.url}messages/", {"text": text}, **options)

    def vote(self, winner="a", **fields):
        return self.client.post(f"{self.url}vote/", {"winner": winner, **fields})


@pytest.fixture
def product(api, operator):
    return api(operator)


@pytest.fixture
def battle(product):
    return Embedded(product)


def events_of(response):
    async def read():
        return b"".join([chunk async for chunk in response.streaming_content])

    blocks = [block.split("\n") for block in async_to_sync(read)().decode().split("\n\n") if block]
    return [(name[7:], json.loads(data[6:])) for name, data in blocks]


def sent_to(server, model):
    return [each.body for each in server.requests if each.body["model"] == model]


def test_the_vote_reveals_who_wrote_each_reply(battle):
    replies = battle.say().json()
    ballot = battle.vote("b").json()
    assert battle.opened.status_code == 201
    assert {ballot[side]: replies[side]["text"] for side in "ab"} == {
        "kestrel_v1": "I would say north.",
        "marlin_v1": "I would say south.",
    }
    assert (ballot["counted"], ballot["excluded_reason"]) == (True, None)
    vote = Vote.objects.get(pk=ballot["id"])
    assert (vote.outcome, vote.submission_b.submission_id) == ("b", ballot["b"])
    assert VoteChange.objects.get().vote == vote
    assert vote.battle.probability == 1


def test_nothing_names_a_model_before_the_vote(battle):
    for response in (battle.opened, battle.say(), battle.client.get(battle.url)):
        sent = response.serialize().decode()
        assert "kestrel" not in sent
        assert "marlin" not in sent


def test_the_same_vote_again_changes_nothing(battle):
    battle.say()
    assert battle.vote("tie").json() == battle.vote("tie").json()
    assert VoteChange.objects.count() == 1


def test_a_different_second_vote_is_refused(battle):
    battle.say()
    battle.vote("a")
    assert battle.vote("b").status_code == 409
    assert Vote.objects.get().outcome == "a"


def test_no_vote_before_the_replies(battle):
    assert battle.vote().status_code == 409


def test_no_message_after_the_vote(battle):
    battle.say()
    battle.vote()
    assert battle.say().status_code == 409


def test_each_model_gets_its_own_history(battle, server):
    battle.say("Which way?")
    battle.say("Sure?")
    for model, way in [("kestrel", "north"), ("marlin", "south")]:
        said = [message["content"] for message in sent_to(server, model)[-1]["messages"]]
        assert said == ["Which way?", f"I would say {way}.", "Sure?"]


def test_two_submissions_of_one_model_send_their_own_parameters(battle, server):
    Submission.objects.update(status=Status.INACTIVE)
    for temperature in (0.2, 1.3):
        make_submission("twin", url=server.base_url, params={"temperature": temperature})
    battle.say()
    assert sorted(body["temperature"] for body in sent_to(server, "twin")) == [0.2, 1.3]


def test_both_sides_play_the_character_and_its_category_is_on_the_vote(product, server):
    make_character("wren", first_message="Come in, {{user}}.")
    battle = Embedded(product, character="wren")
    battle.say()
    battle.vote()
    messages = sent_to(server, "kestrel")[0]["messages"]
    assert messages == sent_to(server, "marlin")[0]["messages"]
    assert "Wren keeps a lighthouse." in messages[0]["content"]
    assert messages[1]["content"] == battle.opened.json()["first_message"] == "Come in, User."
    assert Vote.objects.get().category == "roleplay"


@pytest.mark.parametrize("slug", ["nobody", "hidden"])
def test_an_unknown_or_disabled_character_is_refused(product, slug):
    make_character("hidden", enabled=False)
    assert list(Embedded(product, character=slug).opened.json()) == ["character"]


def test_the_vote_holds_the_style_of_all_turns(battle, server):
    server.script("kestrel", text="# Title\n- **one**\n- two")
    battle.say("One")
    battle.say("Two")
    side = "a" if battle.vote().json()["a"] == "kestrel_v1" else "b"
    counts = Vote.objects.values_list(f"headers_{side}", f"lists_{side}", f"bold_{side}").get()
    assert counts == (2, 4, 2)


def test_one_model_is_not_enough(product):
    Submission.objects.filter(name="marlin").update(status=Status.INACTIVE)
    assert Embedded(product).opened.status_code == 503


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ({"status": 500, "error": "marlin is down"}, 502),
        ({"fail_after": 2, "error": "marlin is down"}, 502),
        ({"raw": [b"data: \xff marlin\n\n"]}, 502),
        ({"hang": True}, 504),
        ({"trickle": True}, 504),
    ],
)
def test_a_failed_reply_voids_the_turn_and_names_nobody(battle, server, settings, fault, status):
    settings.RINGSIDE_REPLY_TIMEOUT = 0.3 if status == 504 else 60
    server.script("marlin", **fault)
    response = battle.say()
    assert response.status_code == status
    assert "marlin" not in response.text
    assert battle.vote().status_code == 409
    assert not Turn.objects.get().replies.exists()


def test_a_void_turn_can_be_sent_again(battle, server):
    battle.say("First")
    server.script("marlin", status=500)
    battle.say("Second")
    server.script("marlin")
    assert battle.say("Second").status_code == 200
    assert [turn["text"] for turn in battle.client.get(battle.url).json()["turns"]] == [
        "First",
        "Second",
    ]
    assert Battle.objects.count() == 1


def test_a_model_that_stays_busy_is_no_longer_paired(battle, server):
    server.script("marlin", busy_times=100)
    assert [battle.say().status_code for _ in range(4)] == [502, 502, 502, 503]


def test_a_retry_gets_a_fresh_pair_when_a_model_has_gone(battle, server):
    server.script("marlin", status=500)
    battle.say()
    Submission.objects.filter(name="marlin").update(status=Status.INACTIVE)
    make_submission("osprey", url=server.base_url)
    battle.say()
    ballot = battle.vote().json()
    assert {ballot["a"], ballot["b"]} == {"kestrel_v1", "osprey_v1"}


def test_a_battle_whose_model_has_left_can_still_be_judged(battle):
    battle.say()
    Submission.objects.filter(name="marlin").update(status=Status.INACTIVE)
    refused = battle.say()
    assert refused.status_code == 409
    assert "marlin" not in refused.text
    assert battle.vote().json()["counted"]


def test_a_name_that_gets_past_the_mask_excludes_the_vote(battle, server):
    server.script("marlin", texts=[f"Hello, I am{' ' * 1000}Marlin.", "South."])
    battle.say("Who are you?")
    battle.say("Which way?")
    ballot = battle.vote().json()
    assert (ballot["counted"], ballot["excluded_reason"]) == (False, "leak")
    assert ballot["explanation"] == "A reply said which model wrote it."


@pytest.mark.parametrize("text", ["I am Marlin, or marlin_v1.", "Palm trees, llamas, Claude Monet"])
def test_the_voter_cannot_veto_with_an_echo(battle, server, text):
    server.script("marlin", respond=lambda body: body["messages"][-1]["content"])
    battle.say(text)
    assert battle.vote().json()["counted"]


def test_a_prompt_counts_only_so_often_for_one_voter(product, settings):
    settings.RINGSIDE_PROMPT_REPEATS = 2
    reasons = []
    for voter, text in [
        ("ann", "Hi"),
        ("ann", "hi!"),
        ("ann", " HI "),
        ("bo", "Hi"),
        ("ann", "Yo"),
    ]:
        battle = Embedded(product, voter)
        battle.say(text)
        reasons.append(battle.vote().json()["excluded_reason"])
    assert reasons == [None, None, "repeated_prompt", None, None]


def test_a_suggested_prompt_counts_twice_as_often(product, settings):
    settings.RINGSIDE_PROMPT_REPEATS = 1
    counted = []
    for _ in range(3):
        battle = Embedded(product)
        battle.say("Why do we need bees?")
        counted.append(battle.vote().json()["counted"])
    assert counted == [True, True, False]


def test_limits_apply_to_the_voter_and_not_to_the_address(product, settings):
    settings.RINGSIDE_VOTER_RATE = "2/hour"
    settings.RINGSIDE_ADDRESS_RATE = "1/hour"
    ann, bo = Embedded(product, "ann"), Embedded(product, "bo")
    responses = [ann.say(), ann.say(), ann.say(), bo.say()]
    assert [response.status_code for response in responses] == [200, 200, 429, 200]
    assert int(responses[2]["Retry-After"]) > 0


@pytest.mark.parametrize("text", ["", "  ", "x" * 8001, "nul\0", None, ["list"]])
def test_a_bad_message_is_refused(battle, text):
    response = battle.say(text)
    assert (response.status_code, list(response.json())) == (400, ["text"])


def test_turns_are_limited(battle, settings):
    settings.RINGSIDE_MAX_TURNS = 2
    assert [battle.say().status_code for _ in range(3)] == [200, 200, 409]


def test_every_faulty_field_is_named(product):
    response = product.post("/api/v1/battles/", {"mode": "solo", "colour": "red"})
    assert set(response.json()) == {"voter", "mode", "colour"}


def test_only_operators_may_embed_the_arena(api, developer):
    assert Embedded(api()).opened.status_code == 401
    assert Embedded(api(developer)).opened.status_code == 403


def test_another_product_cannot_reach_the_battle(battle, api):
    battle.say()
    battle.client = api(User.objects.create_superuser("other"))
    assert battle.say().status_code == battle.vote().status_code == 404


def test_an_unknown_battle_is_not_found(product):
    assert product.get(f"/api/v1/battles/{uuid.uuid4()}/").status_code == 404


def test_a_comment_is_stored_with_the_vote(battle):
    battle.say()
    ballot = battle.vote(comment="Bolder.").json()
    assert Comment.objects.get(vote=ballot["id"]).text == "Bolder."


def test_a_comment_on_a_repeated_pick_goes_with_that_pick(product):
    battle = Embedded(product, mode="pick")
    turn = battle.say().json()["turn"]
    first = battle.vote().json()
    battle.say()
    battle.vote()
    battle.vote(turn=turn, comment="Bolder.")
    assert Comment.objects.get().vote_id == first["id"]


@pytest.mark.parametrize(
    ("route", "fields"), [("vote", {"winner": "a"}), ("reports", {"side": "a"})]
)
@pytest.mark.parametrize("turn", [0, 2**63])
def test_a_turn_that_no_id_could_be_is_refused(product, route, fields, turn):
    battle = Embedded(product, mode="pick")
    response = product.post(f"{battle.url}{route}/", {"turn": turn, **fields})
    assert (response.status_code, list(response.json())) == (400, ["turn"])


def test_a_report_reaches_the_author_of_that_reply_once(battle):
    report = {"turn": battle.say().json()["turn"], "side": "b", "reason": "Rude."}
    for _ in range(2):
        assert battle.client.post(f"{battle.url}reports/", report).status_code == 204
    assert Report.objects.get().submission.submission_id == battle.vote().json()["b"]


def test_a_pick_becomes_both_sides_history(product, server):
    battle = Embedded(product, mode="pick")
    picked = battle.say("Which way?").json()["b"]["text"]
    assert battle.say("Too soon").status_code == 409
    assert battle.vote("tie").status_code == 400
    battle.vote("b")
    battle.say("Sure?")
    for model in ("kestrel", "marlin"):
        said = [message["content"] for message in sent_to(server, model)[-1]["messages"]]
        assert said == ["Which way?", picked, "Sure?"]
    assert Battle.objects.count() == 2


def test_picks_are_revealed_only_at_the_end(product):
    battle = Embedded(product, mode="pick")
    battle.say()
    assert "_v1" not in battle.vote().text + battle.client.get(battle.url).text
    battle.say()
    picked, unpicked = battle.client.post(f"{battle.url}reveal/").json()["turns"]
    assert {picked[side]["submission_id"] for side in "ab"} == {"kestrel_v1", "marlin_v1"}
    assert unpicked["a"]["submission_id"] is None
    assert battle.vote().status_code == battle.say().status_code == 409


def test_a_side_by_side_battle_is_not_revealed_without_a_vote(battle):
    battle.say()
    assert battle.client.post(f"{battle.url}reveal/").status_code == 409


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("accept", ["text/event-stream", "text/event-stream; charset=utf-8"])
def test_events_add_up_to_the_replies(battle, accept):
    *deltas, (name, done) = events_of(battle.say(HTTP_ACCEPT=accept))
    assert name == "done"
    for side in "ab":
        assert "".join(data[side] for _, data in deltas) == done[side]["text"] != ""
    assert battle.vote().status_code == 200


@pytest.mark.django_db(transaction=True)
def test_a_failure_ends_the_events_with_an_error(battle, server):
    server.script("marlin", fail_after=2)
    name, data = events_of(battle.say(HTTP_ACCEPT="text/event-stream"))[-1]
    assert (name, data["status"]) == ("error", 502)


def test_a_refusal_stays_json_when_events_were_asked_for(battle):
    response = battle.say("", HTTP_ACCEPT="text/event-stream")
    assert (response.status_code, response["Content-Type"]) == (400, "application/json")


def test_a_vote_on_an_older_turn_is_a_conflict(battle):
    seen = battle.say().json()["turn"]
    battle.say("And then?")
    assert battle.vote(turn=seen).status_code == 409
    assert not Vote.objects.exists()


def test_a_deleted_conversation_takes_no_vote(battle, operator):
    battle.say()
    erase_conversation(battle.opened.json()["id"], Product(operator))
    assert battle.vote().status_code == 409
    assert not Vote.objects.exists()


def test_a_new_reason_reopens_a_report_and_no_reason_erases_none(battle, product):
    reply = {"turn": battle.say().json()["turn"], "side": "a"}
    product.post(f"{battle.url}reports/", reply)
    Report.objects.update(resolved_at=timezone.now())
    product.post(f"{battle.url}reports/", reply | {"reason": "Rude."})
    product.post(f"{battle.url}reports/", reply)
    assert list(Report.objects.values_list("reason", "resolved_at")) == [("Rude.", None)]
