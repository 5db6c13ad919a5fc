"""What the OpenAPI schema cannot read off a view: who needs no token, and the shared refusals."""

from typing import Any

from drf_spectacular import openapi

from arena.api.common.access import IsAnyone

Schema = dict[str, Any]

_COMPONENTS = {
    "Refusal": {
        "type": "object",
        "required": ["detail"],
        "properties": {"detail": {"type": "string"}},
    },
    "Faults": {
        "type": "object",
        "description": "Each faulty field, with its messages or the faults of its parts.",
        "additionalProperties": True,
    },
}
_MEANINGS = {
    "400": "The request has faults.",
    "401": "The token is missing, unknown or revoked.",
    "403": "This account may not do that.",
    "404": "There is no such thing.",
    "409": "Its present state does not allow that.",
    "413": "The request is too large.",
    "429": "Too many requests. `Retry-After` gives the seconds to wait.",
    "503": "The database is not available. Try again.",
}


class AutoSchema(openapi.AutoSchema):
    def get_auth(self) -> list[Schema]:
        is_public = any(isinstance(each, IsAnyone) for each in self.view.get_permissions())
        return [*super().get_auth(), *([{}] if is_public else [])]


def add_refusals(result: Schema, **_: object) -> Schema:
    result["components"]["schemas"] |= _COMPONENTS
    for path, operations in result["paths"].items():
        for method, operation in operations.items():
            for status in _statuses(path, method, operation):
                operation["responses"].setdefault(status, _response(status))
    return result


def _statuses(path: str, method: str, operation: Schema) -> list[str]:
    has_body = "requestBody" in operation
    has_query = any(each["in"] == "query" for each in operation.get("parameters", ()))
    applies = {
        "400": has_body or has_query,
        "401": True,
        "403": {} not in operation.get("security", ()),
        "404": "{" in path,
        "409": method != "get" or "{" in path,
        "413": has_body,
        "429": method == "post",
        "503": True,
    }
    return [status for status, is_possible in applies.items() if is_possible]


def _response(status: str) -> Schema:
    body = {"$ref": f"#/components/schemas/{'Faults' if status == '400' else 'Refusal'}"}
    return {"description": _MEANINGS[status], "content": {"application/json": {"schema": body}}}
