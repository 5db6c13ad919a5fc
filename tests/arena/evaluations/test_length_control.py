from importlib import import_module

import pytest
from django.apps import apps

from arena.evaluations.configuration import update_setup
from arena.evaluations.models import Item, Reply, Run
from arena.evaluations.running.runs import finish_run, start_run
from tests.arena.submissions.factories import make_submission
from tests.ratings.test_winrate import cohort


@pytest.fixture
def finish(alpha):
    """Ends a run for a new submission, with the replies and verdicts of some annotations."""
    update_setup({"win_rate_sample_size": 40}, actor=None)

    def finish(name, annotations):
        run = start_run("win_rate", make_submission(name), actor=None)
        for item, each in zip(run.items.order_by("prompt"), annotations, strict=True):
            for model, text in ((run.submission, each.output_2), (run.baseline, each.output_1)):
                Reply.objects.get_or_create(submission=model, prompt=item.prompt, turn=0, text=text)
            result = {"shares": [each.preference - 1], "preference": each.preference}
            Item.objects.filter(pk=item.pk).update(done=True, result=result)
        finish_run(run)
        return run

    return finish


def results():
    return list(Run.objects.order_by("pk").values_list("result", flat=True))


def test_the_fourth_model_brings_length_control_to_all(finish):
    for name, annotations in zip("abcd", cohort([0, 0, 0, 1], prompts=40), strict=True):
        assert all(each["length_controlled_win_rate"] is None for each in results())
        finish(name, annotations)
    assert results()[0]["win_rate"] > 65
    rates = [each["length_controlled_win_rate"] for each in results()]
    assert rates == pytest.approx([50, 50, 50, 72], abs=3)


def test_the_page_says_why_there_is_no_rate(finish, client):
    for name, annotations in zip("ab", cohort([0, 0], prompts=40), strict=True):
        run = finish(name, annotations)
    assert "and has 2." in client.get(f"/evaluations/{run.pk}/").text


def test_an_upgrade_withdraws_a_rate_that_was_fitted_to_one_model(alpha):
    stored = {"win_rate": 3.8, "length_controlled_win_rate": 35.9}
    Run.objects.create(kind="win_rate", submission=alpha, automatic=True, result=stored)
    import_module("arena.evaluations.migrations.0004_withdraw_length_control").withdraw(apps, None)
    assert (results()[0]["win_rate"], results()[0]["length_controlled_win_rate"]) == (3.8, None)
