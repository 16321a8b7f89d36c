"""Documents and errors as HTTP responses."""

from starlette.responses import Response

from voiceenv.errors import REASONS, VoiceEnvError
from voiceenv.rpc.wire import MEDIA_TYPE, error_to_wire
from voiceenv_gateway.documents import error_document, write_json

_BY_REASON = {"BATCH_TOO_LARGE": 413, "BAD_SETUP": 502}
_BY_CODE = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "FAILED_PRECONDITION": 409,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNAVAILABLE": 503,
}


def json_response(document: object, status: int = 200) -> Response:
    return Response(write_json(document) + "\n", status, media_type="application/json")


def status_of(error: VoiceEnvError) -> int:
    return _BY_REASON.get(error.reason) or _BY_CODE[REASONS.get(error.reason, REASONS["INTERNAL"])[1]]


def error_response(error: VoiceEnvError, path: str, status: int | None = None) -> Response:
    """An Error message for the routes that speak protobuf, and JSON for the others."""
    status = status or status_of(error)
    if path.startswith("/rpc/"):
        response = Response(error_to_wire(error).SerializeToString(), status, media_type=MEDIA_TYPE)
    else:
        response = json_response({"error": error_document(error)}, status)
    if error.retryable:
        response.headers["Retry-After"] = "1"
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
