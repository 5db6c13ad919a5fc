"""A study as files: its report, and its votes."""

from pathlib import Path

from django.contrib.staticfiles import finders
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone

from arena.core.errors import Conflict
from arena.studies.models import State, Study
from arena.studies.results.decisions import Results
from arena.studies.results.report import Report
from ratings.formats.vote import Outcome, Vote
from ratings.formats.writers import encode_votes

_STYLES = (
    *("css/variables.css", "css/base.css", "css/components.css", "css/prose.css"),
    *("css/pair.css", "studies/studies.css"),
)


def report_file(study: Study) -> HttpResponse:
    """It loads nothing, and holds no voter's link."""
    styles = "\n".join(Path(str(finders.find(name))).read_text("utf-8") for name in _STYLES)
    context = {"study": study, "report": Report(_results(study)), "now": timezone.now()}
    page = render_to_string("studies/report/report_file.html", context | {"styles": styles})
    return _attachment(page.encode(), f"study-{study.pk}-report.html", "text/html; charset=utf-8")


def votes_file(study: Study) -> HttpResponse:
    """The votes behind the report's result, so that `ringside rate` gives the same table."""
    tally = _results(study).deciding
    prompts = list(study.prompt_set.prompts.values_list("key", "category"))
    voters = dict(study.invitations.values_list("pk", "name"))
    votes = (
        Vote(
            tally.names[each.a],
            tally.names[each.b],
            Outcome(each.winner),
            voter=voters.get(each.voter or 0, ""),
            time=each.time,
            category=prompts[each.row][1],
            chance_a=each.score if each.shares else None,
            key=f"study-{study.created_at.timestamp()}-{each.pair}-{each.voter or f'n{number}'}",
            prompt=f"{prompts[each.row][0][:16]}-{each.row}",
        )
        for number, each in enumerate(tally.ballots)
    )
    content = b"".join(encode_votes(votes, "csv"))
    return _attachment(content, f"study-{study.pk}-votes.csv", "text/csv; charset=utf-8")


def _results(study: Study) -> Results:
    if study.state == State.PREPARING:
        raise Conflict("This study has not opened yet.")
    return Results(study)


def _attachment(content: bytes, name: str, content_type: str) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HttpResponse(content, content_type=content_type, headers=headers)
