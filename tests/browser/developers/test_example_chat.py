"""The chat page in `examples/`, started as its README says."""

import json
import os
import subprocess
import sys

import pytest
import requests
from playwright.sync_api import expect

from arena.operations.demo import curl_line
from tests.browser.pages import check_page
from tests.support import REPOSITORY, program, wait_for

SERVER = REPOSITORY / "examples/chat/server.py"


@pytest.fixture(scope="module")
def example(site):
    key = site.api("POST", "keys/", {"name": "Example chat"})["key"]
    environment = os.environ | {"RINGSIDE_URL": site.url, "RINGSIDE_KEY": key}
    command = [sys.executable, SERVER, "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


@pytest.fixture
def duel_share(site):
    before = site.api("GET", "policy/")["duel_share"]
    yield lambda share: site.api("PATCH", "policy/", {"duel_share": share})
    site.api("PATCH", "policy/", {"duel_share": before})


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name="Send").click()


def replies_to_a_probe(example):
    body = {"user": "probe", "messages": [{"role": "user", "content": "Hi"}]}
    lines = requests.post(f"{example}/chat", json=body, timeout=60).text
    return 2 if '"index": 1' in lines else int('"index": 0' in lines)


def test_the_champion_answers_in_plain_text(site, example, duel_share, page):
    for model in ("kestrel", "marlin"):
        site.models.script(model, text="<b>Bold</b> words.")
    duel_share(0)
    wait_for(lambda: replies_to_a_probe(example) == 1, "the champion")
    page.goto(example)
    say(page, "Hello")
    expect(page.locator(".reply")).to_have_text(["<b>Bold</b> words."])


def test_keeping_one_of_two_replies_is_a_vote_on_the_examples_board(
    site, example, duel_share, page
):
    site.models.script("kestrel", text="Take the train.")
    site.models.script("marlin", text="Take the ferry.")
    duel_share(1)
    wait_for(lambda: replies_to_a_probe(example) == 2, "duels")
    page.goto(example)
    say(page, "What is the best way to get across the water?")
    keep = page.locator(".reply", has_text="ferry").get_by_role("button")
    expect(keep).to_be_visible()
    check_page(page, "example-chat")
    keep.click()
    expect(page.get_by_role("status")).to_have_text("You kept marlin_v1. Your vote counts.")
    expect(page.locator(".reply")).to_have_text(["Take the ferry."])
    board = "leaderboard/?tag=example&language=en"
    rows = wait_for(lambda: site.api("GET", board)["results"], "the tag's board", 60)
    assert [(row["submission_id"], row["num_wins"]) for row in rows if row["num_wins"]] == [
        ("marlin_v1", 1)
    ]
    wait_for(lambda: ">English<" in requests.get(f"{site.url}/leaderboard/").text, "the labels")
    page.goto(f"{site.url}/leaderboard/")
    page.get_by_text("More filters").click()
    page.get_by_label("Tag").select_option("example")
    expect(page).to_have_url(f"{site.url}/leaderboard/?tag=example")
    expect(page.locator("#board-summary")).to_contain_text("1 counted vote")
    check_page(page, "leaderboard-slice")


def test_the_demos_curl_line_gets_an_answer(site):
    program("curl")
    line = curl_line(site.url, site.api("POST", "keys/", {"name": "Demo"})["key"])
    answer = subprocess.run(line, shell=True, capture_output=True, check=True).stdout
    assert json.loads(answer)["choices"][0]["message"]["content"]


def test_another_site_cannot_spend_the_key(example):
    form = requests.post(f"{example}/chat", data='{"user": "x", "messages": []}', timeout=60)
    assert form.status_code == 403
