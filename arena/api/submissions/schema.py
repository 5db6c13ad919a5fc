"""OpenAPI schemas for the objects that the services parse themselves."""

from typing import Any

from pydantic import BaseModel

from arena.submissions.intake.draft import Draft
from arena.submissions.lifecycle.actions import MAX_REASON_LENGTH


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    return _as_openapi(schema, schema.pop("$defs", {}))


def request_of(model: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": schema_of(model)}


def resubmission_request() -> dict[str, Any]:
    """Anything may be left out, and what is left out does not fall back to a default."""
    schema = _as_changes(schema_of(Draft))
    schema["description"] = "The fields to change. A null removes one."
    schema["properties"]["reason"] = {"type": "string", "maxLength": MAX_REASON_LENGTH}
    return {"application/json": schema}


def _as_openapi(node: Any, definitions: dict[str, Any]) -> Any:
    """OpenAPI 3.0 has no null type or local definitions, and its exclusive bounds are flags."""
    if isinstance(node, list):
        return [_as_openapi(part, definitions) for part in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _as_openapi(definitions[node["$ref"].rpartition("/")[2]], definitions)
    dropped = ("title", "propertyNames")
    schema = {
        key: _as_openapi(part, definitions) for key, part in node.items() if key not in dropped
    }
    if "exclusiveMinimum" in schema:
        schema |= {"minimum": schema["exclusiveMinimum"], "exclusiveMinimum": True}
    if options := schema.pop("anyOf", None):
        options = [option | {"nullable": True} for option in options if option["type"] != "null"]
        schema.pop("default", None)
        schema |= options[0] if len(options) == 1 else {"anyOf": options}
    return schema


def _as_changes(node: Any) -> Any:
    if isinstance(node, list):
        return [_as_changes(part) for part in node]
    if not isinstance(node, dict):
        return node
    return {
        key: _as_changes(part) for key, part in node.items() if key not in ("default", "required")
    }
