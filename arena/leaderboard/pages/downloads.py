"""The leaderboard as a file, with the filters and order of its page."""

import csv
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_safe

from arena.core.errors import InvalidInput
from arena.leaderboard.board import ROW_FIELDS
from arena.leaderboard.pages.forms import BoardForm
from arena.leaderboard.slices.snapshots import asker_of
from ratings.formats import escape_cell


@require_safe
def as_csv(request: HttpRequest) -> HttpResponse:
    response = HttpResponse(content_type="text/csv; charset=utf-8", headers=_attachment("csv"))
    # Without this mark, Excel takes the file for the local code page.
    response.write("\ufeff")
    writer = csv.writer(response)
    writer.writerow(ROW_FIELDS)
    writer.writerows(map(escape_cell, row.values()) for row in _rows(request))
    return response


@require_safe
def as_json(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"results": _rows(request)}, headers=_attachment("json"))


def _rows(request: HttpRequest) -> list[dict[str, Any]]:
    form = BoardForm(request.GET)
    if not form.is_valid():
        raise InvalidInput({name: list(errors) for name, errors in form.errors.items()})
    rows = form.board(asker_of(request)).rows(by_group=True)
    return [{name: getattr(row, name) for name in ROW_FIELDS} for row in rows]


def _attachment(extension: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="leaderboard.{extension}"'}
