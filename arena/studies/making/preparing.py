"""Gathering every answer before anyone votes. The evaluations' runner asks the live models."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from arena.core.database import write_transaction
from arena.core.errors import Conflict
from arena.evaluations.models import Item, Reply, Run
from arena.evaluations.models import State as RunState
from arena.evaluations.sets.library import digest_of
from arena.studies.grid import Grid
from arena.studies.making.files import Outputs
from arena.studies.models import Answer, Candidate, State, Study
from arena.submissions.models import ACTIVE

REPLIES, VERDICTS = "study_replies", "study_verdicts"
EMPTY = "The reply was empty."
STOPPED = (RunState.FAILED, RunState.CANCELLED)


def store_answers(study: Study, candidates: Sequence[Candidate], outputs: Outputs) -> None:
    """On each prompt, all models are compared over the turns that every file answers."""
    keys, turns = _prompt_keys(study), [len(prompt.turns) for prompt in outputs.prompts.rows]
    for replies in outputs.by_model.values():
        for row, texts in replies.items():
            turns[row] = min(turns[row], len(texts))
    for candidate in candidates:
        replies = outputs.by_model[candidate.name]
        rows = (_answer(candidate, keys[row], row, replies[row][: turns[row]]) for row in replies)
        Answer.objects.bulk_create(rows, batch_size=500)


def queue_replies(candidate: Candidate) -> None:
    candidate.run = _queue(candidate.study, REPLIES, submission=candidate.submission)
    candidate.save(update_fields=["run"])


def open_prepared_studies() -> None:
    waiting = Candidate.objects.exclude(run=None).exclude(run__state=RunState.DONE)
    prepared = Study.objects.filter(state=State.PREPARING).exclude(candidates__in=waiting)
    for key in prepared.values_list("pk", flat=True):
        with write_transaction():
            if study := Study.objects.select_for_update().filter(pk=key, state="preparing").first():
                for candidate in study.candidates.exclude(run=None):
                    _collect(candidate)
                open_study(study)


def open_study(study: Study) -> None:
    """For a study whose answers are all stored. The caller has it locked, or has just made it."""
    answers = Answer.objects.filter(candidate__study=study)
    rows = answers.values_list("candidate__place", "row", "texts", "error").iterator()
    grid = Grid.from_answers(
        ((place, row, None if error else digest_of(texts)) for place, row, texts, error in rows),
        models=study.candidates.count(),
        prompts=study.prompt_set.size,
    )
    study.grid, study.state = grid.cells.tobytes(), State.OPEN
    if study.judge:
        study.judge_run = _queue(study, VERDICTS, judge=study.judge)
    study.save(update_fields=["grid", "state", "judge_run"])


def runs_of(study: Study) -> list[Run]:
    runs = study.judge_run_id, *study.candidates.values_list("run", flat=True)
    keys = [key for key in runs if key]
    return list(Run.objects.filter(pk__in=keys).select_related("submission").order_by("pk"))


@write_transaction()
def resume_runs(study: Study) -> None:
    """Asks again what an outage left undone."""
    if not (stopped := [run for run in runs_of(study) if run.state in STOPPED]):
        raise Conflict("Nothing in this study has stopped.")
    for run in stopped:
        if run.submission and run.submission.status not in ACTIVE:
            raise Conflict(f"{run.submission} is {run.submission.status}; activate it first.")
        run.items.filter(result__isnull=True).update(done=False, faults=0, error="")
        Run.objects.filter(pk=run.pk, state__in=STOPPED).update(
            state=RunState.QUEUED,
            completed=run.items.filter(done=True).count(),
            setbacks=0,
            **dict.fromkeys(("detail", "error"), ""),
            **dict.fromkeys(("retry_at", "finished_at"), None),
        )


def _queue(study: Study, kind: str, **models: Any) -> Run:
    keys = _prompt_keys(study)
    random.shuffle(keys)  # A file is often sorted by subject, and results are read as they come.
    run = Run.objects.create(
        kind=kind,
        prompt_set=study.prompt_set,
        signature=f"{kind} {study.pk}",
        automatic=False,
        total=len(keys),
        **models,
    )
    Item.objects.bulk_create((Item(run=run, prompt_id=key) for key in keys), batch_size=500)
    return run


def _collect(candidate: Candidate) -> None:
    assert candidate.run is not None
    replies = Reply.objects.filter(
        submission=candidate.submission_id, prompt__prompt_set=candidate.study.prompt_set_id
    )
    texts = defaultdict(list)
    for prompt, text in replies.values_list("prompt", "text"):
        texts[prompt].append(text.strip())
    answers = []
    for row, item in enumerate(candidate.run.items.order_by("prompt")):
        assert item.prompt_id is not None
        result = item.result or {"error": item.error}
        said = texts[item.prompt_id][: result.get("turns", 0)]
        answers.append(_answer(candidate, item.prompt_id, row, said, result.get("error", "")))
    Answer.objects.bulk_create(answers, batch_size=500)


def _answer(
    candidate: Candidate, prompt: int, row: int, texts: list[str], error: str = ""
) -> Answer:
    return Answer(
        candidate_id=candidate.pk,
        prompt_id=prompt,
        row=row,
        texts=texts,
        length=sum(map(len, texts)),
        error=error or ("" if any(texts) else EMPTY),
    )


def _prompt_keys(study: Study) -> list[int]:
    return list(study.prompt_set.prompts.values_list("pk", flat=True))
