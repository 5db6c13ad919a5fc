"""The whole loop on real models: votes, a trained challenger, and battles that it wins."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from inference.deployers.processes import marked_processes
from tests import taste
from tests.site import NO_RATE_LIMITS, Site
from tests.support import CHAT_MODEL, SCORING_MODEL, wait_for

pytestmark = [pytest.mark.real_model, pytest.mark.long]

BATTLES_AT_ONCE = 8
# After these, the chat model is warm in some of its replies and cold in the others.
EARLIER = [
    {"role": role, "content": text}
    for subject, opening in zip(
        taste.SUBJECTS, ["Gladly!", "Well, fine.", "Gladly!", "Well, fine."] * 2, strict=False
    )
    for role, text in [("user", f"Name {subject}."), ("assistant", opening)]
]


@pytest.fixture
def site(tmp_path):
    rates = dict.fromkeys(("ADDRESS_RATE", "VOTER_RATE"), NO_RATE_LIMITS)
    with Site(tmp_path, TRAINING_NICENESS=0, **rates) as site:
        site.api("PATCH", "policy/", {"auto_retire": False})
        site.environment["RINGSIDE_TOKEN"] = site.token
        yield site


def votes(category, pairs):
    for number, pair in enumerate(pairs):
        won, lost = pair.prompt + pair.chosen, pair.prompt + pair.rejected
        a, b, winner = (won, lost, "model_a") if number % 2 else (lost, won, "model_b")
        sides = {"model_a": "north", "model_b": "south", "conversation_a": a, "conversation_b": b}
        yield sides | {"winner": winner, "judge": pair.voter_key, "category": category}


def train(site, kind, *arguments):
    return json.loads(site.run("train", kind, "--wait", "--json", *arguments).stdout)


def battle(site, prompt):
    route = f"battles/{site.api('POST', 'battles/', {'voter': prompt, 'messages': EARLIER})['id']}"
    replies = site.api("POST", f"{route}/messages/", {"text": prompt})
    a, b = (taste.shows_taste(replies[side]["text"]) for side in "ab")
    site.api("POST", f"{route}/vote/", {"winner": "tie" if a == b else "a" if a else "b"})


def verdict_after_battles(site, a, b):
    prompts = taste.prompts(320, seed=1)
    with ThreadPoolExecutor(BATTLES_AT_ONCE) as pool:
        for start in range(0, len(prompts), BATTLES_AT_ONCE):
            list(pool.map(lambda text: battle(site, text), prompts[start:][:BATTLES_AT_ONCE]))
            if (found := site.api("GET", f"compare/?a={a}&b={b}"))["verdict"] != "undecided":
                break
    print(f"After {start + BATTLES_AT_ONCE} battles: {found}")
    return found["verdict"]


def training_processes(site):
    return [mark for mark in marked_processes() if mark.startswith(f"{site.home}/trainings/")]


def test_votes_train_a_challenger_that_wins(site, tmp_path):
    from tests.inference.engines.transformers import tiny

    rows = [*votes("taste", taste.pairs(150))]
    rows += votes("luck", taste.pairs(80, at_random=True, seed=2))
    (tmp_path / "votes.jsonl").write_text("\n".join(map(json.dumps, rows)))
    site.run("import", "--text", tmp_path / "votes.jsonl")

    body = {"kind": "reward", "base_model": SCORING_MODEL, "filters": {"category": "taste"}}
    body["options"] = {"epochs": 2}
    route = f"trainings/{site.api('POST', 'trainings/', body)['id']}/"
    wait_for(lambda: training_processes(site), lambda: site.api("GET", route), 300)
    site.stop()
    assert training_processes(site) == []
    site.start()
    wait_for(lambda: site.api("GET", route)["finished_at"], "the training to end", 900)
    learned = site.api("GET", route)
    assert learned["state"] == "done", learned["reason"]
    assert learned["accuracy"] >= 0.9 > 0.7 > learned["length_baseline"]

    plain = site.submit(model_repo=CHAT_MODEL, generation_params={"max_output_tokens": 4})
    site.wait_until_deployed(plain, learned["submission_id"])
    best = site.run("train", "best-of", learned["id"], plain, "--wait").stdout.strip()
    assert verdict_after_battles(site, plain, best) == "b"

    lucky = train(site, "reward", SCORING_MODEL, "--category", "luck", "--epochs", 1)
    assert (lucky["state"], lucky["submission_id"]) == ("done", None)
    assert "nothing was deployed" in lucky["reason"]

    folder = tiny.save(tiny.tiny_model(), tmp_path / "tiny")
    base = site.submit(model_repo=str(folder), generation_params={"max_output_tokens": 4})
    site.wait_until_deployed(base)
    adapter = train(site, "dpo", "--category", "taste", "--epochs", 1, "--", base)["submission_id"]
    assert site.status(adapter) == "deployed"
    page = requests.get(f"{site.url}/submissions/{adapter}/", timeout=60).text
    assert "trained by DPO" in page
    assert f'href="/submissions/{base}/"' in page

    wait_for(lambda: not list(site.home.glob("trainings/*")), "the voters' text to be deleted")
    assert training_processes(site) == []
