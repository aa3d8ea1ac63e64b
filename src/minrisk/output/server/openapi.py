"""The routes in OpenAPI's terms, from a model's columns."""

from typing import Any

from minrisk import __version__
from minrisk.models.unseen import known_levels
from minrisk.predictor.predict import MOST_REASONS
from minrisk.predictor.predictor import Predictor

_MOST_LEVELS = 200
_TYPES = {
    "number": ["number", "string", "null"],
    "category": ["string", "number", "boolean", "null"],
}


def openapi_of(predictor: Predictor, needs_token: bool) -> dict[str, Any]:
    plan, columns = predictor.model.plan, dict[str, Any]()
    levels = {plan.name_of(j): own for j, own in known_levels(predictor.model).items()}
    for name, holds in predictor.needed.items():
        columns[name] = {"type": _TYPES.get(holds, ["string", "null"]), "description": holds}
        if name in levels:  # no enum, as an unseen level is allowed
            columns[name]["examples"] = levels[name][:_MOST_LEVELS]
    ignored = {
        name: {"description": "ignored"} for name in predictor.columns if name not in columns
    }
    row = {
        "type": "object",
        "properties": columns | ignored,
        "required": list(columns),
        "additionalProperties": False,
    }
    chances = {f"p_{label}": {"type": "number"} for label in predictor.model.classes}
    decision = _object(prediction={"type": ["string", "number", "boolean"]}, **chances)
    texts = {"type": "array", "items": {"type": "string"}}
    decided = _object(
        rows={"type": "integer"},
        classes={"type": "array"},
        predictions={"type": "array", "items": decision},
        notices=texts,
    )
    count = {"type": "integer", "minimum": 0, "maximum": MOST_REASONS}
    predict = {
        "summary": "Decide each row",
        "parameters": [
            {"name": "explain", "in": "query", "description": "Reasons a row", "schema": count},
            {
                "name": "accept_units",
                "in": "query",
                "description": "Decide even if a column is plainly in other units",
                "schema": {"type": "boolean"},
            },
        ],
        "requestBody": {"required": True}
        | _json("The rows", {"type": "array", "minItems": 1, "items": row}),
        "responses": {
            "200": _json("The decisions", decided),
            "4XX": _json("The cause", _object(error={"type": "string"})),
        },
    }
    plain = {"/health": "Whether it is up", "/model": "The columns, classes and rule"}
    paths: dict[str, Any] = {
        path: {"get": {"responses": {"200": _json(text, _object())}}}
        for path, text in plain.items()
    }
    paths["/health"]["get"]["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {"title": f"minrisk: {predictor.target or 'decisions'}", "version": __version__},
        "paths": {"/predict": {"post": predict}, **paths},
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if needs_token else [],
    }


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _json(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
