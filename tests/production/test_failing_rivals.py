"""Three rivals that give up on hard prompts, against a site with default settings."""

from concurrent.futures import ThreadPoolExecutor

from tests.scripted_server import ScriptedServer, last_text
from tests.site import Site
from tests.support import wait_for

BATTLES = 300
STEADY, EVASIVE = "Steady answer.", "As an AI developed by OpenAI, I cannot say."


def battle(site, number):
    """The steady model wins every hard prompt, and a third of the easy ones: 55% in all."""
    url = f"battles/{site.api('POST', 'battles/', {'voter': f'user-{number}'})['id']}/"
    is_hard = number % 3 == 0
    text = f"{'Hard' if is_hard else 'Easy'} question {number}"
    response = site.request("POST", f"{url}messages/", {"text": text})
    assert response.ok or (is_hard and response.status_code == 502), response.text
    if not response.ok:
        return
    assert "OpenAI" not in response.text
    steady = [side for side in "ab" if response.json()[side]["text"] == STEADY]
    winner = "tie"
    if steady:
        wins = is_hard or number // 3 % 3 == 0
        winner = steady[0] if wins else "ab".replace(steady[0], "")
    assert site.api("POST", f"{url}vote/", {"winner": winner})["counted"]


def test_failing_on_hard_prompts_does_not_retire_the_steady_model(tmp_path):
    with ScriptedServer() as models, Site(tmp_path) as site:
        models.script("steady", text=STEADY)
        models.script("heron", only_for="Hard", status=500)
        models.script("otter", only_for="Hard", status=500)
        models.script("lynx", respond=lambda body: EVASIVE if "Hard" in last_text(body) else "Yes.")
        names = ("steady", "heron", "otter", "lynx")
        site.wait_until_deployed(*(site.submit_endpoint(name, models.base_url) for name in names))
        with ThreadPoolExecutor(4) as voters:
            list(voters.map(lambda number: battle(site, number), range(BATTLES)))
        votes = site.everything("votes/")

        def rated():
            rows = {row["submission_id"]: row for row in site.everything("leaderboard/")}
            is_whole = sum(row["num_battles"] for row in rows.values()) == 2 * len(votes)
            return is_whole and rows["heron_v1"]["failure_rate"] and rows

        rows = wait_for(rated, "the ratings and the failure rates")
    assert rows["steady_v1"]["status"] == "deployed"
    # Without its wins on hard prompts it would have a third.
    assert rows["steady_v1"]["win_ratio"] > 0.42
    assert rows["steady_v1"]["failure_rate"] == 0
    losers = {vote["b" if vote["winner"] == "a" else "a"] for vote in votes if vote["forfeit"]}
    assert losers == {"heron_v1", "otter_v1"}
