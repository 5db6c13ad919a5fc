"""The socket, through the site's whole ASGI application."""

import asyncio
import html
import re

import pytest
from channels.testing import WebsocketCommunicator
from django.test import Client

from arena.asgi import application
from arena.battles.models import Conversation, Turn, Vote
from arena.battles.socket.fragments import LiveReply
from arena.battles.turns.starting import start_turn
from arena.battles.voters import COOKIE_NAME, Visitor
from arena.core.database import in_database_thread
from tests.arena.battles.factories import make_battle

pytestmark = pytest.mark.django_db(transaction=True)

PATIENCE = 60
ENDLESS = {"text": "word " * 5000, "tokens_per_second": 50}


class Tab(WebsocketCommunicator):
    def __init__(self, cookies, *, headers=()):
        cookie = "; ".join(f"{name}={value}" for name, value in cookies.items())
        own = [(b"host", b"localhost"), (b"origin", b"http://localhost")]
        super().__init__(application, "/ws/battle/", [*own, (b"cookie", cookie.encode()), *headers])
        self.scope["client"] = ("192.0.2.1", 5000)
        self.frames = []

    async def until(self, text):
        while True:
            self.frames.append(await self.receive_from(PATIENCE))
            if text in self.frames[-1]:
                return self.frames[-1]

    async def act(self, action, *, until, **fields):
        await self.send_json_to({"action": action, **fields})
        return await self.until(until)

    async def say(self, text="Which way?", *, until='data-phase="voting"', **fields):
        return await self.act("send", text=text, until=until, **fields)

    @property
    def conversation(self):
        return re.search(r'data-conversation="(.+?)"', "".join(self.frames))[1]


def gained(frame, side):
    return html.unescape("".join(re.findall(rf'#arriving-{side}">(.*?)</div>', frame, re.DOTALL)))


def cookies_of_new_browser(user=None):
    client = Client()
    if user:
        client.force_login(user)
    client.get("/")
    return {name: cookie.value for name, cookie in client.cookies.items()}


@pytest.fixture
def ann(models):
    return cookies_of_new_browser()


@pytest.fixture
def bo(models):
    return cookies_of_new_browser()


@pytest.fixture
def signed_in(models, developer):
    return cookies_of_new_browser(developer)


@pytest.fixture
async def open_tab():
    tabs = []

    async def connected(cookies, **options):
        tabs.append(Tab(cookies, **options))
        tabs[-1].is_open, _ = await tabs[-1].connect(PATIENCE)
        return tabs[-1]

    yield connected
    for tab in tabs:
        await tab.disconnect(timeout=PATIENCE)


async def test_nothing_names_a_model_until_the_vote_is_stored(open_tab, ann):
    tab = await open_tab(ann)
    await tab.say()
    assert not re.search("kestrel|marlin", "".join(tab.frames))
    reveal = await tab.act("vote", winner="both_bad", until='data-phase="revealed"')
    assert "kestrel_v1" in reveal
    assert (await in_database_thread(Vote.objects.get)).outcome == "both_bad"


async def test_a_much_faster_model_streams_no_faster(open_tab, ann, server):
    text = "a < b & <thinking> " * 8
    server.script("kestrel", text=text)
    server.script("marlin", text=text, tokens_per_second=30)
    tab = await open_tab(ann)
    await tab.say()
    assert all(gained(frame, "a") == gained(frame, "b") for frame in tab.frames)
    assert gained("".join(tab.frames), "a").startswith("a < b & <thinking>")
    assert "<thinking>" not in "".join(tab.frames)


async def test_a_failure_names_no_model_and_allows_no_vote(open_tab, ann, server):
    server.script("marlin", status=500, error="marlin is down")
    tab = await open_tab(ann)
    await tab.say(until='data-phase="void"')
    await tab.act("vote", winner="a", until="needs a complete reply from both")
    assert "marlin" not in "".join(tab.frames)


async def test_a_second_tab_follows_the_stream_and_cannot_vote_early(open_tab, ann, server):
    for model in ("kestrel", "marlin"):
        server.script(model, **ENDLESS)
    first, second = await open_tab(ann), await open_tab(ann)
    await first.say(until="word")
    await second.act("resume", conversation=first.conversation, until="word")
    await second.act("vote", winner="a", until="Wait until both replies are complete")
    await second.act("stop", until='data-phase="void"')
    await first.until('data-phase="void"')
    async with asyncio.timeout(PATIENCE):
        while server.active:  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def test_a_second_tab_cannot_change_the_vote(open_tab, ann):
    first, second = await open_tab(ann), await open_tab(ann)
    await first.say()
    await second.act("resume", conversation=first.conversation, until='data-phase="voting"')
    await first.act("vote", winner="a", until='data-phase="revealed"')
    await second.act("vote", winner="b", until="already has its vote")
    assert "A is better" in await second.until('data-phase="revealed"')


async def test_a_stale_tab_cannot_vote_on_a_later_pick(open_tab, ann):
    tab = await open_tab(ann)
    turn = int(re.search(r'"turn": (\d+)', await tab.say(mode="pick"))[1])
    await tab.act("vote", winner="a", turn=turn, until='data-phase="picked"')
    await tab.say("And then?")
    await tab.act("vote", winner="a", turn=turn, until='data-phase="voting"')
    assert await in_database_thread(Vote.objects.count) == 1


async def test_the_replies_are_finished_although_the_socket_closed(open_tab, ann, server):
    server.script("marlin", text="word " * 10 + "end", tokens_per_second=20)
    dropped = await open_tab(ann)
    await dropped.say(until='data-phase="')
    await dropped.disconnect(timeout=PATIENCE)
    tab = await open_tab(ann)
    transcript = await tab.act(
        "resume", conversation=dropped.conversation, until='data-phase="voting"'
    )
    assert "word end" in transcript


async def test_a_turn_of_another_process_can_be_followed_and_stopped(open_tab, ann, models):
    visitor = Visitor.of({COOKIE_NAME: ann[COOKIE_NAME]}, None)
    battle = await in_database_thread(lambda: make_battle(*models, voter=visitor.voter()))
    await in_database_thread(start_turn, battle.conversation_id, visitor, "More")
    first, second = await open_tab(ann), await open_tab(ann)
    for tab in (first, second):
        await tab.act("resume", conversation=str(battle.conversation_id), until="data-phase")
    await first.act("stop", until='data-phase="void"')
    assert "A is better" in await second.until('data-phase="void"')


async def test_another_voters_battle_is_refused(open_tab, ann, bo):
    own, other = await open_tab(ann), await open_tab(bo)
    await own.say()
    await other.act("resume", conversation=own.conversation, until="no such battle")
    await other.act("vote", winner="a", until="Send a message first")
    assert "north" not in "".join(other.frames)


async def test_a_browser_without_a_valid_cookie_is_refused(open_tab):
    assert not (await open_tab({COOKIE_NAME: "made:up"})).is_open


async def test_sign_in_can_be_required(open_tab, ann, signed_in, settings):
    settings.RINGSIDE_REQUIRE_SIGN_IN = True
    assert not (await open_tab(ann)).is_open
    assert (await open_tab(signed_in)).is_open


async def test_bad_frames_are_explained_and_store_nothing(open_tab, ann):
    tab = await open_tab(ann)
    for frame, fault in [
        ("not JSON", "must be a JSON object"),
        ("[" * 50_000, "must be a JSON object"),
        ('{"action": "dance"}', "action must be one of"),
        ('{"action": "send", "text": 7}', "must be text"),
        ('{"action": "send", "text": " "}', "Write something"),
        ('{"action": "send", "text": "\\u0000"}', "not text"),
        ('{"action": "send", "text": "\\ud800"}', "not text"),
        (f'{{"action": "send", "text": "{"x" * 8001}"}}', "the limit is 8,000"),
        ('{"action": "send", "text": "Hi", "character": "\\ud800"}', "no such character"),
        ('{"action": "resume", "conversation": "7"}', "must be a battle"),
        ('{"action": "vote", "winner": "a", "turn": 1e99}', "whole number"),
    ]:
        await tab.send_to(frame)
        assert fault in await tab.receive_from(PATIENCE)
    assert not await in_database_thread(Conversation.objects.exists)


async def test_an_address_is_limited_whatever_its_cookie_or_forwarded_header(
    open_tab, ann, bo, settings
):
    settings.RINGSIDE_ADDRESS_RATE = "1/day"
    await (await open_tab(ann)).say()
    other = await open_tab(bo, headers=[(b"x-forwarded-for", b"192.0.2.99")])
    assert "from your network" in await other.say(until="Too many")


async def test_frames_are_limited(open_tab, ann, settings):
    settings.RINGSIDE_ACTION_RATE = "2/day"
    tab = await open_tab(ann)
    assert "Send a message first" in await tab.act("stop", until="notice")
    assert "Too many requests" in await tab.act("stop", until="notice")


@pytest.mark.parametrize("limit", ["RINGSIDE_SOCKETS_PER_VOTER", "RINGSIDE_SOCKETS_PER_ADDRESS"])
async def test_open_sockets_are_limited_until_one_closes(open_tab, ann, settings, limit):
    setattr(settings, limit, 1)
    first, second = await open_tab(ann), await open_tab(ann)
    await second.until("Too many battles are open")
    assert (await second.receive_output(PATIENCE))["code"] == 1013
    await first.disconnect(timeout=PATIENCE)
    await (await open_tab(ann)).say()


async def test_markdown_is_rendered_once_for_each_whole_block():
    reply = LiveReply("a")
    pieces = ["**Bold**", "\n\n```\nx", "\n\ny", "\n```\n\nEnd"]
    bold, paragraph, inside_code, code = [await reply.fragment(piece) for piece in pieces]
    assert "#rendered" not in bold + inside_code
    assert "<strong>Bold</strong>" in paragraph
    assert "<code>x\n\ny\n</code>" in code
    assert "Bold" not in code
    assert gained(code, "a") == "End"


@pytest.mark.parametrize(("opening", "closing"), [("$$", "$$"), ("\\[", "\\]")])
async def test_a_streamed_formula_is_typeset_only_when_it_is_whole(opening, closing):
    reply = LiveReply("a")
    assert "#rendered" not in await reply.fragment(f"{opening}\nf(x)\n\n")
    assert "<math" in await reply.fragment(f"= 3\n{closing}\n\n")


async def test_a_turn_that_the_page_has_is_not_sent_again(open_tab, ann):
    tab = await open_tab(ann)
    await tab.say("First?")
    await tab.say("Second?")
    tab.frames.clear()
    await tab.say("Third?")
    assert "First?" not in "".join(tab.frames)
    # The second is no longer the latest, so it is drawn anew: once, in whichever frame is first.
    assert sum("Second?" in frame for frame in tab.frames) == 1
    assert tab.frames[-1].count("hx-preserve") == 2 - ("Second?" in tab.frames[-1])
    assert "First?" in await tab.act("vote", winner="tie", until='data-phase="revealed"')


async def test_an_earlier_turn_that_has_changed_is_sent_again(open_tab, ann):
    tab = await open_tab(ann)
    await tab.say("First?")
    await tab.say("Second?")
    await in_database_thread(lambda: Turn.objects.filter(prompt="First?").update(prompt="Other?"))
    await tab.say("Third?")
    assert "Other?" in "".join(tab.frames)
