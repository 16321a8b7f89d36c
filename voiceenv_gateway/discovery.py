"""The documents by which tools learn what the gateway offers. They need no token, and no service."""

from importlib.metadata import version

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agent_client.http_transport import MEDIA_TYPE
from voiceenv_gateway import schemas
from voiceenv_gateway.documents import JsonObject
from voiceenv_gateway.responses import json_response

METADATA = {
    "name": "voice-authenticity",
    "description": "Investigate, step by step, whether a recording is a human or a synthetic voice.",
    "version": version("voiceenv"),
}
_OPENENV_STANDARD = "1.0.0"  # Its validator reads the version of the protocol from OpenAPI's info.version.
_ANY = {"type": "object"}


def _json(schema: JsonObject) -> JsonObject:
    return {"content": {"application/json": {"schema": schema}}}


def _named(name: str) -> JsonObject:
    return {"$ref": f"#/components/schemas/{name}"}


def _get(summary: str, reply: JsonObject = _ANY, **query: str) -> JsonObject:
    responses = {
        "200": {"description": "The answer.", **_json(reply)},
        "default": {"description": "A refusal.", **_json(_named("Error"))},
    }
    parameters = [{"name": name, "in": "query", "schema": {"type": kind}} for name, kind in query.items()]
    return {"get": {"summary": summary, "parameters": parameters, "responses": responses}}


def _post(summary: str, request: JsonObject = _ANY, reply: JsonObject = _ANY) -> JsonObject:
    return {"post": _get(summary, reply)["get"] | {"requestBody": _json(request)}}


def _relay(method: str) -> JsonObject:
    content: JsonObject = {"content": {MEDIA_TYPE: {}}}
    responses = {
        "200": {"description": f"A voiceenv.v1.{method}Response.", **content},
        "default": {"description": "A voiceenv.v1.Error.", **content},
    }
    return {"post": {"summary": f"Pass on a {method}Request.", "requestBody": content, "responses": responses}}


_OPENAPI = {
    "openapi": "3.1.0",
    "info": {"title": METADATA["name"], "description": METADATA["description"], "version": _OPENENV_STANDARD},
    "paths": {
        "/reset": _post("Start an episode.", _named("Reset"), _named("Reply")),
        "/step": _post("Take an action, or forfeit.", _named("Step"), _named("Reply")),
        "/state": _get("The state of the episode in the token or the cookie.", _named("State"), episode="string"),
        "/describe": _get("The game and the dataset.", include_distributions="boolean", dataset_fingerprint="string"),
        "/health": _get("Whether the env service and the grader are up."),
        "/metadata": _get("The environment's name and version."),
        "/schema": _get("JSON Schemas of an action, an observation and the state."),
        "/mcp": _post("One JSON-RPC message of the Model Context Protocol."),
        "/rpc/Play": _relay("Play"),
        "/rpc/Describe": _relay("Describe"),
    },
    "security": [{}, {"token": []}],
    "components": {
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        "schemas": {
            "Reset": schemas.RESET,
            "Step": schemas.STEP,
            "Reply": schemas.REPLY,
            "State": schemas.STATE,
            "Error": schemas.ERROR,
        },
    },
}

DOCUMENTS: dict[str, JsonObject] = {
    "/metadata": METADATA,
    "/schema": {"action": schemas.ACTION, "observation": schemas.OBSERVATION, "state": schemas.STATE},
    "/openapi.json": _OPENAPI,
}


def discovery_routes() -> list[Route]:
    async def answer(request: Request) -> Response:
        return json_response(DOCUMENTS[request.scope["path"]])

    return [Route(path, answer) for path in DOCUMENTS]
