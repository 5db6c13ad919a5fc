"""Several of a provider's models at once."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.core.errors import InvalidInput
from arena.providers.models import Provider
from arena.submissions.intake.creation import create_submission
from arena.submissions.intake.draft import Capabilities, Line, nested_faults
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import ACTIVE, Submission
from inference.providers.pricing import Price
from inference.validation import WHOLE_OBJECT, StrictModel

MAX_MODELS = 50


class ChosenModel(StrictModel):
    id: Line
    price: Price | None = None
    capabilities: Capabilities | None = None


def _from_name(model: object) -> object:
    return {"id": model} if isinstance(model, str) else model


class Choice(StrictModel):
    """A model may also be just its id. The other fields apply to each of them."""

    models: list[Annotated[ChosenModel, BeforeValidator(_from_name)]] = Field(
        min_length=1, max_length=MAX_MODELS
    )
    system_prompt: str | None = None
    generation_params: dict[str, Any] | None = None


def submit_models(provider: Provider, data: object, *, actor: User | None) -> list[Submission]:
    """All or none. One that is active with the same recipe comes back instead of a twin."""
    require_operator(actor)
    try:
        choice = Choice.model_validate(data)
    except ValidationError as error:
        found = nested_faults(error)
        raise InvalidInput(found if isinstance(found, dict) else {WHOLE_OBJECT: found}) from None
    submissions, faults = [], {}
    with roster_lock():
        for model in {each.id: each for each in choice.models}.values():
            try:
                submissions.append(_submit(provider, model, choice, actor))
            except InvalidInput as refusal:
                for name, fault in refusal.faults.items():
                    faults[name if name in Choice.model_fields else f"{model.id}.{name}"] = fault
        if faults:
            raise InvalidInput(faults)
    return submissions


def _submit(
    provider: Provider, model: ChosenModel, choice: Choice, actor: User | None
) -> Submission:
    recipe = (choice.system_prompt or "", choice.generation_params or {})
    for twin in provider.submissions.filter(endpoint_model=model.id, status__in=ACTIVE):
        if (twin.system_prompt, twin.sent.get("generation_params") or {}) == recipe:
            return twin
    fields = {
        "submission_type": "endpoint",
        "model_repo": model.id,
        "model_name": model.id,
        "endpoint": {"provider": provider.name, "model": model.id},
        **model.model_dump(exclude={"id"}),
        **choice.model_dump(exclude={"models"}),
    }
    return create_submission(fields, actor=actor)
