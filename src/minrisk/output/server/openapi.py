"""The routes in OpenAPI's terms, from a model's columns."""

from typing import Any

from minrisk import __version__
from minrisk.predictor.predicting.predict import MOST_REASONS
from minrisk.predictor.predictor import Predictor

_MOST_LEVELS = 200  # A column lists this many of its levels as examples.
_JSON_TYPES = {
    "number": ["number", "string", "null"],
    "category": ["string", "number", "boolean", "null"],
    "date": ["string", "null"],
    "text": ["string", "null"],
}


def openapi_of(predictor: Predictor, needs_token: bool) -> dict[str, Any]:
    """Return the OpenAPI document of the server for this predictor."""
    health = _get_operation("Whether it is up")
    health["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {"title": f"minrisk: {predictor.target or 'decisions'}", "version": __version__},
        "paths": {
            "/predict": {"post": _predict_operation(predictor)},
            "/health": {"get": health},
            "/model": {"get": _get_operation("The columns, classes and rule")},
        },
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if needs_token else [],
    }


def _get_operation(description: str) -> dict[str, Any]:
    """Return the description of a route that takes nothing and gives one object."""
    return {"responses": {"200": _json(description, _object({}))}}


def _predict_operation(predictor: Predictor) -> dict[str, Any]:
    """Return the description of POST /predict."""
    explain = {
        "name": "explain",
        "in": "query",
        "description": "Reasons a row",
        "schema": {"type": "integer", "minimum": 0, "maximum": MOST_REASONS},
    }
    points = {
        "name": "points",
        "in": "query",
        "description": "Add a scorecard's points, and their parts",
        "schema": {"type": "boolean"},
    }
    accept_units = {
        "name": "accept_units",
        "in": "query",
        "description": "Decide even if a column is plainly in other units",
        "schema": {"type": "boolean"},
    }
    rows = {"type": "array", "minItems": 1, "items": _row_schema(predictor)}
    return {
        "summary": "Decide each row",
        "parameters": [explain, points, accept_units],
        "requestBody": {"required": True, **_json("The rows", rows)},
        "responses": {
            "200": _json("The decisions", _answer_schema(predictor)),
            "4XX": _json("The cause", _object({"error": {"type": "string"}})),
        },
    }


def _row_schema(predictor: Predictor) -> dict[str, Any]:
    """Return the schema of one row of a request."""
    properties: dict[str, dict[str, object]] = {}
    for name, value_type in predictor.needed.items():
        properties[name] = {"type": _JSON_TYPES[value_type], "description": value_type}
        if name in predictor.levels:  # They are not an enum, as an unseen level is allowed.
            properties[name]["examples"] = predictor.levels[name][:_MOST_LEVELS]
    for name in predictor.columns:
        properties.setdefault(name, {"description": "ignored"})
    return _object(properties) | {"required": list(predictor.needed), "additionalProperties": False}


def _answer_schema(predictor: Predictor) -> dict[str, Any]:
    """Return the schema of the answer to POST /predict."""
    probabilities = {f"p_{label}": {"type": "number"} for label in predictor.classes}
    prediction = _object({"prediction": {"type": ["string", "number", "boolean"]}, **probabilities})
    properties = {
        "rows": {"type": "integer"},
        "classes": {"type": "array"},
        "predictions": {"type": "array", "items": prediction},
        "notices": {"type": "array", "items": {"type": "string"}},
    }
    return _object(properties)


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of an object with these properties."""
    return {"type": "object", "properties": properties}


def _json(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Return the description of a JSON body."""
    return {"description": description, "content": {"application/json": {"schema": schema}}}
