import pytest
from asgiref.sync import async_to_sync
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.leaderboard.imports.importing import finish_imports
from tests.arena.submissions.factories import make_submission

VOTES = b"model_a,model_b,winner\nheron,wren,heron\nwren,heron,draw\n"


def upload(client, data=VOTES, **options):
    file = SimpleUploadedFile("votes.csv", data)
    return client.post("/api/v1/imports/", {"file": file, **options}, format="multipart")


@async_to_sync
async def chunks_of(response):
    return [chunk async for chunk in response]


def test_an_upload_is_queued_and_then_done(api, operator):
    response = upload(api(operator))
    assert (response.status_code, response.json()["state"]) == (202, "waiting")
    finish_imports()
    result = api(operator).get(f"/api/v1/imports/{response.json()['id']}/").json()
    assert (result["state"], result["progress"], result["num_added"]) == ("done", 1, 2)


def test_a_failed_upload_names_file_row_and_value(api, operator):
    upload(api(operator), VOTES + b"heron,wren,ibis\n")
    finish_imports()
    (result,) = api(operator).get("/api/v1/imports/").json()["results"]
    assert result["error"].startswith("votes.csv, row 4: winner is 'ibis'")


def test_an_upload_that_names_a_submission_needs_merge(api, operator):
    votes = VOTES.replace(b"heron", make_submission("heron").submission_id.encode())
    upload(api(operator), votes)
    upload(api(operator), votes, merge="true")
    finish_imports()
    merged, refused = api(operator).get("/api/v1/imports/").json()["results"]
    assert (refused["state"], merged["num_added"]) == ("failed", 2)
    assert "own heron_v1." in refused["error"]


def test_an_import_is_voided_and_restored(api, operator):
    client = api(operator)
    route = f"/api/v1/imports/{upload(client).json()['id']}/"
    assert client.post(f"{route}void/").status_code == 409
    finish_imports()
    for action, counted in [("void", 0), ("void", 0), ("restore", 2)]:
        assert (client.post(f"{route}{action}/").json()["voided_at"] is None) == bool(counted)
        assert len(client.get("/api/v1/votes/?counted=true").json()["results"]) == counted


def test_an_empty_upload_is_refused_at_once(api, operator):
    assert list(upload(api(operator), b"").json()) == ["file"]


@pytest.mark.django_db(transaction=True)
def test_an_export_is_streamed_in_pieces(api, operator, monkeypatch):
    monkeypatch.setattr("ratings.formats.writers._BATCH_ROWS", 1)
    upload(api(operator))
    finish_imports()
    response = api(operator).get("/api/v1/export/?format=csv", HTTP_ACCEPT="text/csv")
    assert response.is_async
    assert [chunk.count(b"\n") for chunk in chunks_of(response)] == [1, 1, 1]


def test_an_unknown_format_is_named(api, operator):
    assert list(api(operator).get("/api/v1/export/?format=xls").json()) == ["format"]


@pytest.mark.parametrize("route", ["imports/", "imports/1/", "export/"])
def test_only_operators_get_in(api, developer, route):
    assert [api(who).get(f"/api/v1/{route}").status_code for who in (None, developer)] == [401, 403]
