"""Finds what a new OpenAPI schema would break in a client that was written to an old one."""

UPPER_BOUNDS = ("maximum", "maxLength", "maxItems")
LOWER_BOUNDS = ("minimum", "minLength", "minItems")
# Breaks made on purpose, each with the words of its upgrade step in the changelog.
ANNOUNCED = {
    f".{name} changed whether it may be null": "Let your client read null in these two fields"
    for name in ("max_input_tokens", "max_output_tokens")
}


def breaking_changes(old, new):
    found = []
    for path, operations in _expanded(old["paths"], old).items():
        for method, before in operations.items():
            after = _expanded(new["paths"].get(path, {}).get(method), new)
            changes = _of_operation(before, after) if after else ["is gone"]
            found += [f"{method.upper()} {path} {change}" for change in changes]
    return found


def _expanded(node, document):
    """With every reference replaced by what it names."""
    if isinstance(node, list):
        return [_expanded(each, document) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _expanded(document["components"]["schemas"][node["$ref"].split("/")[-1]], document)
    node = {key: _expanded(value, document) for key, value in node.items()}
    return node.pop("allOf")[0] | node if len(node.get("allOf", ())) == 1 else node


def _of_operation(old, new):
    if {} in old.get("security", [{}]) and {} not in new.get("security", [{}]):
        yield "now needs a token"
    yield from _of_schema(_parameters(old), _parameters(new), "parameters", is_sent=True)
    before, after = old.get("requestBody", {}), new.get("requestBody", {})
    if after.get("required") and not before.get("required"):
        yield "now needs a body"
    yield from _of_content(before, after, "request", is_sent=True)
    for status, response in old["responses"].items():
        if status.startswith("2") and status not in new["responses"]:
            yield f"no longer answers {status}"
        elif status in new["responses"]:
            yield from _of_content(response, new["responses"][status], status, is_sent=False)


def _parameters(operation):
    parameters = operation.get("parameters", ())
    return {
        "properties": {each["name"]: each["schema"] for each in parameters},
        "required": [each["name"] for each in parameters if each.get("required")],
    }


def _of_content(old, new, place, *, is_sent):
    for kind, body in old.get("content", {}).items():
        if after := new.get("content", {}).get(kind):
            yield from _of_schema(body["schema"], after["schema"], place, is_sent=is_sent)
        else:
            yield f"{place} is no longer {kind}"


def _of_schema(old, new, place, *, is_sent):
    """What a client sends may only widen, and what it gets may only narrow, or gain fields."""
    narrow, wide = (old, new) if is_sent else (new, old)
    if "type" in wide and narrow.get("type") != wide["type"]:
        yield f"{place} changed its type"
    if narrow.get("nullable") and not wide.get("nullable"):
        yield f"{place} changed whether it may be null"
    for name in sorted(set(wide.get("required", ())) - set(narrow.get("required", ()))):
        yield f"{place}.{name} changed whether it is required"
    if is_sent and _is_stricter(old, new):
        yield f"{place} takes fewer values"
    yield from _of_parts(old, new, place, is_sent=is_sent)


def _of_parts(old, new, place, *, is_sent):
    narrow, wide = (old, new) if is_sent else (new, old)
    for part in ("items", "additionalProperties"):
        if isinstance(old.get(part), dict) and isinstance(new.get(part), dict):
            yield from _of_schema(old[part], new[part], f"{place}[]", is_sent=is_sent)
    for name, before in old.get("properties", {}).items():
        if (after := new.get("properties", {}).get(name)) is None:
            yield f"{place}.{name} is gone"
        else:
            yield from _of_schema(before, after, f"{place}.{name}", is_sent=is_sent)
    for form in _forms(narrow):
        pairs = [(form, each) if is_sent else (each, form) for each in _forms(wide)]
        if all(any(_of_schema(*pair, place, is_sent=is_sent)) for pair in pairs):
            yield f"{place} changed one of its forms"


def _forms(schema):
    return schema.get("oneOf") or schema.get("anyOf") or []


def _is_stricter(old, new):
    infinity = float("inf")
    return (
        ("enum" in new and not set(old.get("enum", [object()])) <= set(new["enum"]))
        or any(new.get(name, infinity) < old.get(name, infinity) for name in UPPER_BOUNDS)
        or any(new.get(name, -infinity) > old.get(name, -infinity) for name in LOWER_BOUNDS)
    )
