"""Puts text from a dataset into messages."""

from collections.abc import Mapping
from typing import Any

from voiceenv.v1 import env_pb2 as pb


def valid_text(value: object) -> str:
    """A file's name may hold bytes that are not UTF-8, which protobuf would reject."""
    return str(value).encode(errors="replace").decode()


def clip_columns(row: Mapping[str, str]) -> dict[str, str]:
    return {name: valid_text(value) for name, value in row.items()}


def add_dataset(spec: pb.TaskSpec, manifest: Mapping[str, Any]) -> None:
    """Tell a spec which version of the classic tables or of a case set its task is played on."""
    provenance = manifest.get("provenance", {})
    spec.dataset_fingerprint = manifest["fingerprint"]
    spec.dataset_name = valid_text(provenance.get("name", ""))
    spec.dataset_description = valid_text(provenance.get("description", ""))
    spec.dataset_warnings.extend(map(valid_text, manifest.get("audit", {}).get("warnings", ())))
