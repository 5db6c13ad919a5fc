import io
import json
from zipfile import ZipFile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.developers.account_deletion import delete_account
from arena.evaluations.models import Item, Prompt, PromptSet, Reply
from arena.evaluations.sets.library import add_output_set, add_prompt_set
from arena.operations.backups.writing import write_backup
from arena.studies.models import Answer, Study, Task
from tests.arena.evaluations.factories import upload
from tests.arena.studies.factories import STUDIES, Made, outputs, send, table, work
from tests.arena.submissions.factories import make_submission
from tests.support import public_data


def public(name):
    return SimpleUploadedFile(name, public_data(name).read_bytes())


@pytest.fixture
def sets(db):
    def stored(name, prompts):
        rows = [{"instruction": prompt, "output": f"{name} on {prompt}"} for prompt in prompts]
        return add_output_set(upload(rows), name=name, actor=None).pk

    prompts = add_prompt_set(upload([{"prompt": "x"}, {"prompt": "y"}]), actor=None)
    ids = [stored("old", "xy"), stored("new", "yx"), stored("odd", "xz")]
    return {"name": "Sets", "prompt_set": prompts.pk, "output_sets": ids}


def test_two_files_make_an_open_study(study):
    made = study.get()
    assert (made["state"], made["models"], made["progress"]["pairs"]) == ("open", ["old", "new"], 4)


def test_stored_sets_make_a_study_whose_models_have_their_names(api, operator, sets):
    made = api(operator).post(STUDIES, sets | {"output_sets": sets["output_sets"][:2]}).json()
    assert (made["models"], made["progress"]["pairs"]) == (["old", "new"], 2)


def test_a_stored_set_that_does_not_match_is_reported_by_row(api, operator, sets):
    faults = api(operator).post(STUDIES, sets).json()["output_sets"]
    assert faults[:2] == ["odd, row 2: no such prompt in set.", "set, row 2: no output from odd."]


def test_a_developer_cannot_use_private_sets(mine, sets):
    assert mine.post(STUDIES, sets).json().keys() == {"prompt_set", "output_sets"}


def test_a_developer_cannot_use_what_others_pay_for(mine, rival):
    theirs = make_submission("theirs", owner=rival).submission_id
    for field, value in [("submissions", [theirs]), ("judge", theirs), ("judge", "arena")]:
        files = [outputs("old", "poor"), outputs("new", "good")]
        assert send(mine, outputs=files, **{field: value}).json().keys() == {field}


def mismatched():
    rows = [("Question 0?", "a"), ("Question 1!", "b"), ("  Question\n2? ", "c")]
    return [outputs("old", "poor", 3), table("new", rows)]


def test_files_that_do_not_match_are_reported_by_row_and_store_nothing(mine):
    assert send(mine, outputs=mismatched()).json()["outputs"][:2] == [
        "new.csv, row 3: no such prompt in old.csv.",
        "old.csv, row 3: no output from new.",
    ]
    assert not Study.objects.exists()
    assert not Prompt.objects.exists()


def test_a_partial_study_does_without_those_rows(mine):
    assert Made(mine, outputs=mismatched(), partial=True).get()["progress"]["pairs"] == 2


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (lambda: outputs("old", "poor"), "two or more models"),
        (lambda: outputs("old", "other"), "old.csv, row 2: gives old a second, different output"),
        (lambda: table("new", [("x", "y")], ("prompt", "notes")), "but no output"),
        (lambda: table("new", [("", "y")]), "new.csv, row 2: names no prompt"),
        (lambda: table("new", [("Question 0?", "x" * 100_001)]), "over the limit"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(mine, second, cause):
    assert cause in send(mine, outputs=[outputs("old", "poor"), second()]).json()["outputs"][0]


def test_a_prompt_counts_once_however_a_file_spaces_it(mine):
    rows = [("Why so?", "a", "old"), ("Why\xa0so?", "b", "new")]
    study = Made(mine, outputs=[table("all", rows, ("prompt", "output", "model"))])
    assert study.get()["progress"]["pairs"] == 1


def test_answers_with_several_turns_are_matched_by_id(mine):
    def answers(model):
        rows = [{"question_id": 7, "model_id": model, "choices": [{"turns": [model, "More."]}]}]
        return SimpleUploadedFile("answers.jsonl", json.dumps(rows[0]).encode())

    prompts = upload([{"question_id": 7, "turns": ["Hello?", "And then?"]}])
    task = Made(mine, prompts=prompts, outputs=[answers("x"), answers("y")]).next()
    assert task["turns"] == ["Hello?", "And then?"]
    assert sorted(task[side]["turns"] for side in "ab") == [["x", "More."], ["y", "More."]]


def test_llmfao_loads(mine):
    files = {
        "prompts": public("llmfao-prompts.jsonl"),
        "outputs": [public("llmfao-results.jsonl.gz")],
    }
    study = Made(mine, **files, partial=True)
    made = study.get()
    assert (len(made["models"]), Answer.objects.count()) == (70, 1133)
    assert "GPT 4" in made["models"]
    assert made["progress"]["replies_failed"] >= 25
    assert len(study.vote(most=2)) == 2
    assert "By category" in mine.get(f"{study.route}report/").text


def test_alpacaevals_annotations_load_as_they_are(mine):
    names = [f"alpacaeval2-{model}-annotations.json.gz" for model in ("claude-2", "alpaca-7b")]
    made = Made(mine, outputs=list(map(public, names))).get()
    assert made["models"] == ["gpt4_1106_preview", "claude-2", "alpaca-7b"]
    assert Answer.objects.count() == 3 * 805


def test_mt_benchs_questions_load_as_they_are(mine, developer):
    ids = [make_submission(name, owner=developer).submission_id for name in ("one", "two")]
    made = Made(mine, prompts=public("mt-bench-question.jsonl"), outputs=[], submissions=ids).get()
    assert (made["state"], made["progress"]["replies_total"]) == ("preparing", 160)


def test_a_studys_prompts_are_no_set_that_others_can_choose(study):
    assert not PromptSet.objects.filter(pk=Study.objects.get().prompt_set_id).exists()


def test_a_backup_holds_a_studys_text(transactional_db, study):
    study.vote(most=1, comment="Too vague.")
    write_backup(stream := io.BytesIO())
    with ZipFile(stream) as backup:
        text = b"".join(map(backup.read, backup.namelist())).decode()
    assert all(part in text for part in ("Question 3?", "poor 3", "Too vague."))


def test_deleting_an_account_deletes_its_studies_text(mine, developer, server):
    server.script("live", text="good")
    live = make_submission("live", owner=developer, url=server.base_url).submission_id
    study = Made(mine, submissions=[live])
    work()
    study.vote(comment="Mine.")
    delete_account(developer)
    assert not any(model.objects.exists() for model in (Study, Answer, Task, Reply, Item))
    assert not Prompt.objects.filter(prompt_set__listed=False).exists()


def test_the_limit_on_prompts_does_not_count_a_prompt_once_for_each_model(mine, monkeypatch):
    monkeypatch.setattr("arena.evaluations.sets.prompt_files.MAX_PROMPTS", 2)

    def one_file(size):
        rows = [(f"Question {n}?", model, model) for n in range(size) for model in "xyz"]
        return [table("all", rows, ("prompt", "output", "model"))]

    assert Made(mine, outputs=one_file(2)).get()["progress"]["pairs"] == 6
    assert "limit of 2 prompts" in send(mine, outputs=one_file(3)).json()["outputs"][0]


@pytest.mark.parametrize("column", ["id", "system"])
def test_prompts_that_start_alike_are_told_apart(mine, column):
    roles = ("pirate", "monk")
    prompts = table("prompts", [(r, r, "Hello?") for r in roles], ("id", "system", "prompt"))
    header = (column, "prompt", "output")
    files = [table(m, [(r, "Hello?", f"{m} {r}") for r in roles], header) for m in "xy"]
    tasks = Made(mine, prompts=prompts, outputs=files).vote()
    shown = {(task["persona"], task[side]["text"][2:]) for task in tasks for side in "ab"}
    assert shown == {("pirate", "pirate"), ("monk", "monk")}


def test_an_id_that_two_prompts_share_is_refused(mine):
    prompts = table("prompts", [(1, "One?"), (1, "Two?")], ("id", "prompt"))
    files = [table(model, [(1, model)], ("id", "output")) for model in "xy"]
    [fault] = send(mine, prompts=prompts, outputs=files).json()["outputs"]
    assert fault.startswith("x.csv, row 2")
    assert "several prompts in prompts.csv" in fault


@pytest.mark.parametrize(("second", "shown"), [("Be brief.", "Be brief."), ("Be kind.", "")])
def test_voters_see_a_system_text_only_if_both_models_had_it(mine, second, shown):
    header = ("system", "prompt", "output")
    files = [table(m, [(s, "Hello?", m)], header) for m, s in [("x", "Be brief."), ("y", second)]]
    assert Made(mine, outputs=files).next()["persona"] == shown
