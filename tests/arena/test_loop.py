"""One pass from a submission to the leaderboard, with a real model and no browser."""

import json
import re

import pytest
import requests
from websockets.sync.client import connect

from tests.site import Site
from tests.support import CHAT_MODEL, wait_for


def frames_until(socket, phase):
    frames = [socket.recv(300)]
    while f'data-phase="{phase}"' not in frames[-1]:
        assert 'data-phase="void"' not in frames[-1]
        frames.append(socket.recv(300))
    return frames


def battle_and_vote_for_a(site):
    """The frames that a new visitor gets before voting, and after."""
    cookies = requests.get(site.url, timeout=120).cookies
    headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}
    address = f"ws://127.0.0.1:{site.port}/ws/battle/"
    with connect(address, origin=site.url, additional_headers=headers, open_timeout=120) as socket:
        socket.send(json.dumps({"action": "send", "text": "What is the capital of France?"}))
        blind = frames_until(socket, "voting")
        socket.send(json.dumps({"action": "vote", "winner": "a"}))
        return blind, frames_until(socket, "revealed")


@pytest.mark.quick
@pytest.mark.long
@pytest.mark.real_model
def test_a_real_model_is_deployed_battles_and_reaches_the_leaderboard(tmp_path):
    with Site(tmp_path, from_scratch=True) as site:
        recipes = [{"temperature": 0, "max_output_tokens": limit} for limit in (10, 12)]
        names = [site.submit(model_repo=CHAT_MODEL, generation_params=each) for each in recipes]
        site.wait_until_deployed(*names)

        blind, revealed = battle_and_vote_for_a(site)
        assert sum("#arriving-a" in frame for frame in blind) > 1, "The reply did not stream"
        assert "".join(blind).count("Paris") >= 2
        assert "smollm" not in "".join(blind).lower()
        winner, loser = dict.fromkeys(re.findall(r"/submissions/([^/]+)/", "".join(revealed)))

        def records():
            rows = site.everything("leaderboard/")
            return {row["submission_id"]: (row["num_wins"], row["num_losses"]) for row in rows}

        wait_for(lambda: records() == {winner: (1, 0), loser: (0, 1)}, "the vote to be rated")
        page = requests.get(f"{site.url}/leaderboard/", timeout=120).text
        assert [name in page for name in names] == [True, True]
