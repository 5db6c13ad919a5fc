"""Strict parsing of the JSON objects that submitters write."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from inference.errors import InvalidFields

WHOLE_OBJECT = "non_field_errors"
# Databases refuse NUL, and UTF-8 cannot hold half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    # This runs for every token, and most are plain.
    return text if text.isprintable() else _UNSTORABLE.sub("\ufffd", text)


def _require_storable(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise ValueError("Text may not contain NUL or an unpaired surrogate")
    return text


Text = Annotated[str, AfterValidator(_require_storable)]


class StrictModel(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


Model = TypeVar("Model", bound=StrictModel)


def parse_fields(model: type[Model], data: object, defaults: dict[str, Any]) -> Model:
    if not isinstance(data, dict):
        raise InvalidFields({WHOLE_OBJECT: ["Expected an object."]})
    faults = {
        storable(str(name))[:100]: ["Unknown field."]
        for name in data
        if name not in model.model_fields
    }
    known = {name: value for name, value in data.items() if name in model.model_fields}
    try:
        parsed = model.model_validate(defaults | known)
    except ValidationError as error:
        for fault in error.errors():
            messages = faults.setdefault(str(fault["loc"][0]), [])
            message = fault["msg"].removeprefix("Value error, ") + "."
            if message not in messages:
                messages.append(message)
    if faults:
        raise InvalidFields(faults)
    return parsed
