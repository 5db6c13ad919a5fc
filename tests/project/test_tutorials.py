"""The tutorials' commands, read from their pages and run in order against one arena."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scripted_providers import KEY, REPLY, scripted_provider
from tests.site import Site
from tests.support import REPOSITORY, program, wait_for

# `provider add` is sent to a scripted server. With `set -u`, a provider that has none is an error.
SHELL = """set -euo pipefail
ringside() {
  if [ "$1 ${2-}" = "provider add" ]; then
    local server="SCRIPTED_$3"
    set -- "$@" --preset "$3" --base-url "${!server}"
  fi
  "$PYTHON" -P -m arena.cli "$@"
}
curl() { "$CURL" --silent --show-error --fail-with-body "$@"; }
"""


class Terminal:
    """Keeps what one block exports for the next, as a reader's terminal does."""

    def __init__(self, site, **variables):
        self.site, self.stderr = site, ""
        self.environment = site.environment | variables
        self.environment |= {"PYTHON": sys.executable, "CURL": program("curl")}

    def run(self, language, code, status):
        saved = Path(self.site.home.parent, "environment")
        script = f"{SHELL}trap 'env -0 > {saved}' EXIT\n{code}"
        command = {"sh": ["bash", "-c", script], "python": [sys.executable, "-c", code]}[language]
        result = subprocess.run(
            command, env=self.environment, cwd=REPOSITORY, capture_output=True, text=True
        )
        assert result.returncode == status, f"{code}\n{result.stdout}{result.stderr}"
        pairs = os.fsdecode(saved.read_bytes()).split("\0")[:-1] if language == "sh" else ()
        self.environment |= dict(pair.split("=", 1) for pair in pairs)
        self.stderr = result.stderr
        return result.stdout


class Page:
    def __init__(self, terminal, name):
        self._terminal, self._python = terminal, ""
        text = (REPOSITORY / "docs" / name).read_text()
        text = text.replace("http://127.0.0.1:8000", terminal.site.url)
        self.not_run = {
            section.partition("\n")[0]: blocks
            for section in re.split(r"^## ", text, flags=re.M)
            if (blocks := re.findall(r"^```(sh|python)\n(.*?)^```", section, re.M | re.S))
        }

    def follow(self, heading, *, fill=None, status=0):
        """Runs the blocks under a heading, with the reader's own values filled in."""
        printed = ""
        for language, code in self.not_run.pop(heading):
            for blank, value in (fill or {}).items():
                code = code.replace(blank, value)
            if language == "python":
                # A page's Python blocks add up to one script.
                code = self._python = self._python + code
            printed += self._terminal.run(language, code, status)
        return printed


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("tutorials")) as site:
        yield site


@pytest.fixture(scope="module")
def first_arena(site):
    """The terminal and page of a reader who has got as far as voting."""
    with scripted_provider("openai") as openai, scripted_provider("mistral") as mistral:
        terminal = Terminal(
            site,
            OPENAI_API_KEY=KEY,
            MISTRAL_API_KEY=KEY,
            SCRIPTED_openai=openai.base_url,
            SCRIPTED_mistral=mistral.base_url,
        )
        page = Page(terminal, "tutorials/first-arena.md")
        assert "/accounts/password/link/" in page.follow("Make yourself an operator")
        assert "gpt-4o-mini_v1" in page.follow("Add the models")
        yield terminal, page


@pytest.fixture
def terminal(first_arena):
    return first_arena[0]


def test_a_first_arena_of_hosted_models(site, first_arena):
    _, page = first_arena
    assert [row["status"] for row in site.everything("submissions/")] == ["deployed"] * 3
    for number in range(12):
        battle = site.api("POST", "battles/", {"voter": "reader"})["id"]
        site.api("POST", f"battles/{battle}/messages/", {"text": f"Is lamp {number} lit?"})
        site.api("POST", f"battles/{battle}/vote/", {"winner": "tie"})

    printed = page.follow("Read the leaderboard", status=3)
    assert "Undecided" in printed
    # `site` stands in for `make install` and `ringside serve`.
    assert list(page.not_run) == ["Start the arena"]


def test_the_gateway_in_a_product(site, terminal):
    page = Page(terminal, "tutorials/gateway.md")
    page.follow("Make a key", fill={"rsk_...": site.api("POST", "keys/", {"name": "Shop"})["key"]})
    champion = wait_for(lambda: site.api("GET", "champion/")["submission_id"], "a champion")
    assert page.follow("Ask the champion") == f"{champion} says: {REPLY}\n"
    assert f"A: {REPLY}\nB: {REPLY}\nA was " in page.follow("Let a user choose")
    rows = wait_for(lambda: site.api("GET", "leaderboard/?tag=advice")["results"], "its board")
    assert sum(row["num_wins"] for row in rows) == 1
    assert champion in page.follow("See what the votes say")
    assert not page.not_run


def test_a_study(site, terminal):
    page = Page(terminal, "tutorials/study.md")
    assert page.follow("Make the study").splitlines()[-1] == site.api("GET", "studies/1/")["link"]
    new_answers = (REPOSITORY / "examples/study/new.csv").read_text()
    for voter in ("first", "second", "third", "fourth"):
        while task := site.api("POST", "studies/1/next/", {"voter": voter}):
            prefers_a = (task["a"]["text"] in new_answers) != ("collect" in task["prompt"])
            vote = {"task": task["id"], "winner": "a" if prefers_a else "b"}
            site.api("POST", "studies/1/votes/", vote)

    verdict = r"new is better\. new is (\d+) Elo ahead of old, with an interval from (\d+) to (\d+)"
    gap, lower, upper = map(int, re.match(verdict, page.follow("Read the verdict")).groups())
    assert lower < gap < upper
    assert not page.not_run


def test_the_training_guides_commands_reach_the_arena(terminal):
    """Each gets as far as this arena's refusal. `tests/arena/training/` trains real models."""
    page = Page(terminal, "guides/training.md")
    hosted = {"wren_v1": "gpt-4o-mini_v1"}
    page.follow("Train a reward model", status=1)
    assert "collect more votes" in terminal.stderr
    page.follow("Put it to use", fill=hosted, status=1)
    assert "reward model" in terminal.stderr
    page.follow("Train an adapter", fill=hosted, status=2)
    assert "has no safetensors weights" in terminal.stderr
    assert not page.not_run
