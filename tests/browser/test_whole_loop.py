"""Submit, deploy, battle, vote, rate, retire: real models, the real worker, a real browser."""

import itertools

import pytest
import yaml
from playwright.sync_api import expect

from tests.inference.gguf_model import gguf_model
from tests.services.stack import SIZES, site_of_size
from tests.site import Site, is_alive
from tests.support import CHAT_MODEL, program, wait_for

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1500)]

QUESTION = "What is the capital of France?"
SOUND = {"temperature": 0, "max_output_tokens": 10}
BROKEN = {"temperature": 5, "top_k": 0, "max_output_tokens": 10}


def submit(site, **fields):
    recipe = site.home.parent / "recipe.yaml"
    recipe.write_text(yaml.safe_dump({"model_repo": CHAT_MODEL, **fields}))
    return site.run("submit", recipe, "--wait", TOKEN=site.token).stdout.strip()


def battle_in_browser(page, site):
    """Asks the question, votes for A, and returns the two names revealed."""
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
    page.goto(site.url)
    page.get_by_label("Your message").fill(QUESTION)
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.get_by_role("button", name="A is better")).to_be_visible()
    assert page.locator("main").inner_text().count("Paris") >= 2
    assert sum("#arriving-a" in frame for frame in frames) > 1, "The reply did not stream"
    assert "smollm" not in (page.content() + "".join(frames)).lower()
    page.get_by_role("button", name="A is better").click()
    expect(page.get_by_text("Your vote counts.")).to_be_visible()
    links = page.locator("#reveal a[href^='/submissions/']").all()
    names = [link.get_attribute("href").split("/")[2] for link in links]
    page.goto("about:blank")
    return names


def vote_on_merit(site, voter):
    """Blind, like any voter: the reply that knows the answer wins."""
    battle = site.api("POST", "battles/", {"voter": voter})["id"]
    turn = site.request("POST", f"battles/{battle}/messages/", {"text": QUESTION})
    # The retirement may land in mid-battle, and a broken model may say nothing at all.
    if turn.ok:
        a, b = ("Paris" in turn.json()[side]["text"] for side in "ab")
        winner = "tie" if a == b else "a" if a else "b"
        site.api("POST", f"battles/{battle}/vote/", {"winner": winner})


def records(site):
    rows = site.api("GET", "leaderboard/")["results"]
    return {row["submission_id"]: (row["num_wins"], row["num_losses"]) for row in rows}


def weight_files(site):
    in_bucket = site.stack.stored_keys() if site.stack else set()
    return set(site.home.rglob("*.safetensors")) | in_bucket


@pytest.mark.long
@pytest.mark.parametrize("size", SIZES)
def test_the_weakest_model_is_retired_unasked_and_torn_down(size, tmp_path, page):
    with site_of_size(size, tmp_path, s3=True) as site:
        site.api("PATCH", "policy/", {"keep_best": 2})
        submit(site, generation_params=SOUND)
        submit(site, generation_params=SOUND | {"max_output_tokens": 12})
        [shared_server] = site.model_servers()
        shared_files = weight_files(site)

        winner, loser = battle_in_browser(page, site)
        wait_for(lambda: records(site) == {winner: (1, 0), loser: (0, 1)}, "the vote to be rated")
        page.goto(f"{site.url}/leaderboard/")
        expect(page.get_by_role("row").filter(has_text=winner)).to_contain_text("100")
        page.close()

        # Quantized, it has files and a server of its own.
        weakest = submit(site, generation_params=BROKEN, quantization="int8")
        [own_server] = set(site.model_servers()) - {shared_server}
        assert weight_files(site) > shared_files
        for number in itertools.count():
            if site.status(weakest) != "deployed":
                break
            assert number < 300, "The weakest model was never retired"
            vote_on_merit(site, f"voter-{number}")

        retirement = site.api("GET", f"submissions/{weakest}/events/")["results"][-1]
        assert (retirement["status"], retirement["actor"]) == ("inactive", "(ringside)")
        assert retirement["evidence"]["battles"] >= 30
        wait_for(lambda: not is_alive(own_server), "its server to exit")

        site.api("POST", f"submissions/{weakest}/teardown/")
        wait_for(lambda: site.status(weakest) == "torndown", "the teardown")
        assert weight_files(site) == shared_files
        assert [site.status(name) for name in (winner, loser)] == ["deployed", "deployed"]
        assert weakest in records(site)

        site.stop()
        assert not is_alive(shared_server)


def test_a_gguf_model_battles_a_transformers_one(tmp_path, page):
    weights = gguf_model()
    with Site(tmp_path, LLAMA_SERVER=program("llama-server")) as site:
        gguf = submit(
            site,
            submission_type="gguf",
            model_repo=str(weights.parent),
            gguf_file=weights.name,
            generation_params=SOUND,
        )
        basic = submit(site, generation_params=SOUND)
        assert set(battle_in_browser(page, site)) == {gguf, basic}
        engines = [site.api("GET", f"submissions/{name}/")["engine"] for name in (gguf, basic)]
        assert engines == ["llama_cpp", "transformers"]
