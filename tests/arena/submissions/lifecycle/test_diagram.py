import re
from pathlib import Path

from arena.submissions.lifecycle import transitions


def test_the_manuals_diagram_shows_exactly_the_legal_transitions():
    manual = (Path(__file__).parents[4] / "docs/models/submissions.md").read_text()
    drawn = set(re.findall(r"^ +(\w+) --> (\w+)", manual, re.MULTILINE))
    table = [
        each for each in vars(transitions).values() if isinstance(each, transitions.Transition)
    ]
    assert drawn == {(source, each.target) for each in table for source in each.sources}
