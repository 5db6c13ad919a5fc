import uuid
from importlib import import_module

import pytest
from django.apps import apps
from django.core import serializers
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from arena.accounts import invitations
from arena.accounts.models import User
from arena.accounts.tokens import digest_of
from arena.battles import matchmaking
from arena.battles.conversations import open_conversation
from arena.battles.models import Battle, Conversation, Turn, Vote, Voter
from arena.battles.moderation.listings import list_voters, list_votes
from arena.battles.turns.results import TurnResult
from arena.battles.turns.starting import start_turn
from arena.battles.voters import TRUSTED, Product, Visitor, vouched_voter
from arena.battles.voting.exclusions import ban_voter, clear_voter, flag_voter, unban_voter
from arena.battles.voting.forfeits import store_forfeit
from arena.battles.voting.votes import cast_vote, store_vote
from inference.errors import ModelFailed
from ratings.matchmaking import FREE_SKIPS
from tests.arena.battles.factories import make_battle
from tests.arena.battles.test_matchmaking import look, pair
from tests.arena.submissions.factories import make_submission

pytestmark = pytest.mark.django_db


def guest(cookie, address="192.0.2.7", user=None):
    return Visitor(cookie, user, network=Visitor.of({}, None, address).network)


@pytest.fixture
def pool():
    return [make_submission(f"model{number}") for number in range(6)]


def ready(caller, pool):
    return make_battle(*pool[:2], conversation=open_conversation(caller)).conversation_id


def vote(caller, pool):
    return cast_vote(ready(caller, pool), caller, "a").vote


def reasons():
    return list(Vote.objects.order_by("pk").values_list("excluded_reason", flat=True))


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("192.0.2.7", "192.0.2.200", True),
        ("192.0.2.7", "192.0.3.7", False),
        ("192.0.2.7", "::ffff:192.0.2.9", True),
        ("192.0.2.7", "2002:c000:209::1", True),
        ("2001:db8:1::1", "2001:db8:1:ffff::2", True),
        ("2001:db8:1::1", "2001:db8:2::1", False),
        ("", "not an address", True),
    ],
)
def test_a_guests_source_is_their_network(pool, one, other, is_same):
    first, second = vote(guest("ann", one), pool), vote(guest("bob", other), pool)
    assert first.source.kind == "network"
    assert (first.source == second.source) == is_same


def test_no_address_is_stored(pool):
    vote(guest("ann"), pool)
    rows = [row for model in (Voter, Conversation, Vote) for row in model.objects.all()]
    stored = serializers.serialize("json", rows)
    assert "192.0.2" not in stored
    assert "c00002" not in stored


def test_a_networks_hash_depends_on_the_secret_key(settings):
    before = guest("ann").network
    settings.SECRET_KEY = "another"
    assert guest("ann").network != before


def test_on_a_trusted_network_each_browser_is_a_source(pool, settings):
    settings.RINGSIDE_TRUSTED_NETWORKS = ["2001:db8::/32", "192.0.2.0/28"]
    assert vote(guest("ann"), pool).source is None
    assert vote(guest("bob", "192.0.2.99"), pool).source is not None


def test_a_products_user_is_a_trusted_source(pool, operator):
    cast = vote(Product(operator, "ann"), pool)
    assert (cast.source, cast.voter) == (None, vouched_voter("ann", operator=operator))
    assert list(Voter.objects.filter(TRUSTED)) == [cast.voter]


@pytest.mark.parametrize("way", ["invitation", "provider", "open", "promoted"])
def test_only_an_account_from_open_sign_up_is_a_guest(pool, operator, settings, way):
    settings.RINGSIDE_SIGNUP = "open"
    code = invitations.invite(note="", actor=operator)[1].split("/")[-2]
    user = User(username="ann", is_staff=way == "promoted")
    digest = digest_of(code) if way == "invitation" else ""
    invitations.sign_up(user, digest, through_provider=way == "provider")
    cast = vote(guest("ann", user=user), pool)
    assert (cast.source is None) == Voter.objects.filter(TRUSTED).exists() == (way != "open")


def test_a_flag_on_a_network_reaches_every_cookie_until_it_is_cleared(pool, operator):
    network = vote(guest("ann"), pool).source
    flag_voter(network, actor=None, reason="Spite.")
    vote(guest("bob"), pool)
    vote(guest("cy", "198.51.100.1"), pool)
    assert reasons() == ["flagged", "flagged", ""]
    clear_voter(network, actor=operator)
    assert reasons() == ["", "", ""]


def test_unbanning_a_network_leaves_a_banned_browser_banned(pool, operator):
    ann, _ = vote(guest("ann"), pool), vote(guest("bob"), pool)
    ban_voter(ann.voter, actor=operator)
    ban_voter(ann.source, actor=operator)
    unban_voter(ann.source, actor=operator)
    assert reasons() == ["banned", ""]


def test_a_network_is_listed_when_asked_for_with_all_its_votes(pool):
    network, _ = vote(guest("ann"), pool).source, vote(guest("bob"), pool)
    assert {voter.kind for voter in list_voters()} == {"browser"}
    assert list_voters(kind="network").get().num_votes == list_votes(voter=network.pk).count() == 2


def test_a_guests_vote_takes_no_more_queries_than_an_accounts(pool):
    def queries(caller):
        conversation = ready(caller, pool)
        with CaptureQueriesContext(connection) as seen:
            cast_vote(conversation, caller, "a")
        return len(seen)

    assert queries(guest("ann")) == queries(Visitor("bob"))


@pytest.fixture
def two_readers(monkeypatch):
    """A network may then leave FREE_SKIPS + 3 fresh pairs open."""
    monkeypatch.setattr(matchmaking, "NETWORK_READERS", 2)
    return FREE_SKIPS + 3


def look_with_fresh_cookies(times):
    guests = [guest(uuid.uuid4().hex) for _ in range(times)]
    return {each: look(visitor=each) for each in guests}


def vote_on(battles):
    return [cast_vote(battle.conversation_id, each, "a").vote for each, battle in battles.items()]


def test_fresh_cookies_bring_no_fresh_skips(pool):
    left = list(look_with_fresh_cookies(FREE_SKIPS + 1).values())
    Battle.objects.update(created_at=timezone.now() - matchmaking.READING_TIME)
    again = look(visitor=guest("another"))
    assert (again.draw, pair(again)) == (left[0].draw, pair(left[0]))


def test_neighbours_who_read_at_once_get_pairs_of_their_own_and_all_count(pool):
    battles = look_with_fresh_cookies(FREE_SKIPS + 9)
    assert len({battle.draw for battle in battles.values()}) == len(battles)
    assert all(each.counted for each in vote_on(battles))


def test_a_pair_that_is_held_open_under_many_cookies_counts_once(pool, two_readers):
    battles = look_with_fresh_cookies(3 * two_readers)
    assert len({battle.draw for battle in battles.values()}) == two_readers
    assert sum(each.counted for each in vote_on(battles)) == two_readers


def test_conversations_that_were_opened_long_before_bring_no_skips(pool, two_readers, monkeypatch):
    monkeypatch.setattr(matchmaking, "NETWORK_BATTLES", two_readers + 1)
    guests = [guest(f"cookie{number}") for number in range(3 * two_readers)]
    opened = {each: open_conversation(each) for each in guests}
    for _ in range(two_readers + 1):
        vote_on(look_with_fresh_cookies(1))
    turns = [start_turn(conversation.pk, each, "Hi").turn for each, conversation in opened.items()]
    assert len({turn.battle.draw for turn in turns}) == two_readers


def test_a_failure_does_not_free_a_network_of_the_pair_that_it_owes(pool, two_readers):
    left = {battle.draw for battle in look_with_fresh_cookies(two_readers).values()}
    failure = TurnResult(Turn.State.FAILED, error=ModelFailed("Refused that prompt."))
    assert {look(failure, guest(f"other{n}")).draw for n in range(two_readers + 1)} == left


def test_of_two_votes_on_one_pair_that_race_only_one_counts(pool, two_readers):
    *_, (second, stale) = (battles := look_with_fresh_cookies(two_readers + 1)).items()
    vote_on(dict([next(iter(battles.items()))]))
    assert store_vote(stale.conversation, stale, "a", second).excluded_reason == "repeated_pair"


def test_an_upgrade_finds_the_accounts_from_open_sign_up(operator, settings):
    settings.RINGSIDE_SIGNUP = "open"
    code = invitations.invite(note="", actor=operator)[1].split("/")[-2]
    for name, digest in (("invited", digest_of(code)), ("stranger", "")):
        invitations.sign_up(User(username=name), digest, through_provider=False)
    User.objects.update(from_open_sign_up=False)
    migration = import_module("arena.accounts.migrations.0003_mark_open_sign_ups")
    migration.mark_open_sign_ups(apps, None)
    assert User.objects.get(from_open_sign_up=True).username == "stranger"


def test_a_forfeit_is_charged_to_the_network(pool):
    battle = look(visitor=guest("ann"))
    forfeit = store_forfeit(battle, guest("ann"), winner="a", prompt_digest="hard")
    assert forfeit.source == guest("bob").source()
