import json

import pytest
from click.testing import CliRunner

from arena.battles.models import Conversation, Dispute, Reply, Turn
from arena.battles.privacy.erasure import erase_voter_conversations
from arena.battles.voting.exclusions import void_vote
from arena.cli import main
from arena.gateway.keys import create_key
from arena.leaderboard.exports.preferences import preference_pairs
from arena.leaderboard.imports.importing import import_files
from arena.leaderboard.imports.voiding import void_import
from tests.arena.api.test_imports import chunks_of
from tests.arena.battles.factories import make_battle, make_live_vote, make_vote, make_voter
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def pair(db):
    return make_submission("ada"), make_submission("bo")


@pytest.fixture
def imported(db, tmp_path):
    def store(a, b, *, text=True):
        a, b = ([{"role": role, "content": said} for role, said in side] for side in (a, b))
        row = {"model_a": "x", "model_b": "y", "winner": "model_b"}
        path = tmp_path / "votes.json"
        path.write_text(json.dumps([row | {"conversation_a": a, "conversation_b": b}]))
        return import_files([str(path)], text=text)

    return store


def said():
    return [
        [message["content"] for message in (*each.prompt, *each.chosen, *each.rejected)]
        for each in preference_pairs()
    ]


def export(*options):
    return CliRunner().invoke(main, ["export", "--layout", "preference", *options])


def test_a_row_holds_all_that_both_models_were_told_and_no_reasoning(pair):
    chat = Conversation.objects.create(voter=make_voter(), system_text="Be Wren.", greeting="Come.")
    make_vote(*pair, "b", battle=make_battle(*pair, conversation=chat))
    Reply.objects.update(reasoning="Let me see.")
    assert json.loads(export().stdout) == {
        "prompt": [
            {"role": "system", "content": "Be Wren."},
            {"role": "assistant", "content": "Come."},
            {"role": "user", "content": "Hi"},
        ],
        "chosen": [{"role": "assistant", "content": "Hey."}],
        "rejected": [{"role": "assistant", "content": "Hello."}],
    }


def test_each_pick_is_a_row_that_goes_on_from_the_picked_reply(pair):
    chat = Conversation.objects.create(voter=make_voter(), mode="pick")
    for outcome, turn in [("b", ("One", "a1", "b1")), ("a", ("Two", "a2", "b2"))]:
        make_vote(*pair, outcome, battle=make_battle(*pair, conversation=chat, turns=[turn]))
    assert said() == [["One", "b1", "a1"], ["One", "b1", "Two", "a2", "b2"]]


@pytest.mark.parametrize(
    "turns",
    [[("One", "a1", "b1"), ("Two", "a2", "b2")], [("Hi", "Same.", "Same.")], [("Hi", "Yes.", " ")]],
)
def test_two_histories_or_nothing_to_choose_between_give_no_row(pair, turns):
    make_vote(*pair, battle=make_battle(*pair, turns=turns))
    assert said() == []


@pytest.mark.parametrize(
    "columns",
    [
        {"outcome": "tie"},
        {"outcome": "both_bad"},
        {"is_forfeit": True},
        {"excluded_reason": "leak"},
    ],
)
def test_a_vote_that_shows_no_preference_gives_no_row(pair, columns):
    make_live_vote(*pair, **columns)
    assert said() == []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda vote: void_vote(vote, actor=None),
        lambda vote: erase_voter_conversations(vote.voter, actor=None),
        lambda vote: Turn.objects.update(dropped_history=True),
        lambda vote: Reply.objects.filter(side="a").update(finish_reason="tool_calls"),
        lambda vote: Dispute.objects.create(
            submission=vote.submission_a, elo=9, first_vote=vote.pk
        ),
    ],
)
def test_a_row_is_withdrawn_with_its_vote_or_its_text(pair, spoil):
    vote = make_live_vote(*pair)
    assert len(said()) == 1
    spoil(vote)
    assert said() == []


def test_a_products_text_enters_only_while_an_operator_allows_it(pair, api, client, operator):
    shop, bank = (create_key({"name": name}, actor=None)[0] for name in ("Shop", "Bank"))
    for key in (shop, bank):
        voter = make_voter(kind="product", scope=-key.product_id)
        make_vote(*pair, battle=make_battle(*pair, voter=voter, turns=[(str(key.product), *"ab")]))
    assert said() == []
    client.force_login(operator)
    page = client.post(
        f"/operate/gateway/keys/{shop.pk}/training/", {"action": "allow"}, follow=True
    )
    assert "Keep its text out of training" in page.text
    assert said() == [["Shop", "a", "b"]]
    api(operator).delete(f"/api/v1/keys/{shop.pk}/training/")
    api(operator).post(f"/api/v1/keys/{bank.pk}/training/")
    assert said() == [["Bank", "a", "b"]]
    assert api(operator).get(f"/api/v1/keys/{bank.pk}/").json()["allows_training"] is True


def test_a_duel_on_an_image_gives_no_row(pair, api, operator):
    key, _ = create_key({"name": "Shop"}, actor=None)
    api(operator).post(f"/api/v1/keys/{key.pk}/training/")
    voter = make_voter(kind="product", scope=-key.product_id)
    for prompt in ("[image]\nWho?", "Who?"):
        make_vote(*pair, battle=make_battle(*pair, voter=voter, turns=[(prompt, "a", "b")]))
    assert said() == [["Who?", "a", "b"]]


def test_an_import_enters_with_its_text_and_without_reasoning_until_it_is_voided(imported):
    a = [("Human", "Weather?"), ("gpt", "Rain.")]
    b = [("Human", "Weather?"), ("gpt", "<think>Hm.</think>\n\nSun.")]
    first = imported(a, b, text=False)
    assert said() == []
    imported(a, b)
    assert said() == [["Weather?", "Sun.", "Rain."]]
    void_import(first.pk, actor=None)
    assert said() == []


@pytest.mark.parametrize(
    "b",
    [
        [("user", "Time?"), ("assistant", "Noon.")],
        [("user", "Weather?"), ("narrator", "Sun.")],
        [("user", "Weather?"), ("assistant", "<think>Cut short")],
        [("user", "Weather?")],
    ],
)
def test_an_imported_vote_needs_two_replies_to_one_prompt(imported, b):
    assert imported([("user", "Weather?"), ("assistant", "Rain.")], b).num_texts == 1
    assert said() == []


def test_the_filters_and_the_model_choose_the_rows(pair):
    make_live_vote(*pair, category="poems")
    make_live_vote(pair[0], make_submission("cy"), category="maths")
    chosen = [(), ("--category", "Poems"), ("--model", "cy_v1"), ("--model", "ada_v1")]
    assert [export(*options).stdout.count("\n") for options in chosen] == [2, 1, 1, 2]


@pytest.mark.parametrize(
    ("options", "fault"), [(("--model", "nobody"), "No model"), (("--format", "csv"), "parquet")]
)
def test_bad_options_are_named_and_spare_the_file(pair, tmp_path, options, fault):
    (path := tmp_path / "pairs").write_text("Earlier")
    result = export(*options, "--output", str(path))
    assert (result.exit_code, fault in result.stderr, path.read_text()) == (2, True, "Earlier")


@pytest.mark.django_db(transaction=True)
def test_the_api_and_the_page_give_the_commands_file(api, client, operator):
    make_live_vote(make_submission("ada"), make_submission("bo"))
    client.force_login(operator)
    query = "export/?layout=preference&model=bo_v1"
    for response in (api(operator).get(f"/api/v1/{query}"), client.get(f"/operate/{query}")):
        assert b"".join(chunks_of(response)) == export().stdout_bytes != b""
