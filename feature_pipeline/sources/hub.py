"""A data set on the Hugging Face hub, `hf://OWNER/NAME[@REVISION][/FOLDER]`, read by HTTP ranges and never stored."""

import io
import os
import posixpath
import re
import time
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote

from huggingface_hub import HfApi, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined, unused-ignore]

from feature_pipeline.sources.parquet import Shard, read_shards, split_in
from feature_pipeline.sources.source import Source
from feature_pipeline.sources.vocabulary import COLUMNS, SPLITS, squash
from voiceenv.errors import DatasetError, quoted

T = TypeVar("T")

CONVERTED = "refs/convert/parquet"  # Where the hub keeps its own parquet copy of a set that has none.
RETRY_WAITS = (0.5, 2.0, 5.0)
_TIMEOUT = 30
_ADDRESS = re.compile(r"hf://(?:datasets/)?(\w[\w.-]*/\w[\w.-]*)(?:@([^/]+))?(?:/(.*?))?/?")


def read_hub(address: str, limit: int | None) -> Source:
    if not (parts := _ADDRESS.fullmatch(address)):
        raise DatasetError(f"{quoted(address)} is not of the form hf://OWNER/NAME[@REVISION][/FOLDER]")
    repo, revision, folder = parts[1], parts[2] and unquote(parts[2]), parts[3] or ""
    api = HfApi(endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None)

    def look_up(revision: str | None) -> tuple[Any, dict[str, int | None]]:
        call = partial(api.dataset_info, repo, revision=revision, files_metadata=True, timeout=_TIMEOUT)
        info = _with_retries(call, f"hf://{repo}", api.endpoint)
        return info, {file.rfilename: file.size for file in info.siblings or () if file.rfilename.endswith(".parquet")}

    info, sizes = look_up(revision)
    card = info.card_data.to_dict() if info.card_data else {}
    if not sizes and not revision:
        try:
            info, sizes = look_up(CONVERTED)
        except DatasetError as error:
            raise DatasetError(f"hf://{repo} has no parquet files; download it and build from the folder") from error
    inside = [name for name in sizes if not folder or f"{name}/".startswith(f"{folder}/")]
    if not inside:
        raise DatasetError(f"{address} has no parquet files; download it and build from the folder")

    shards = []
    for name, split in _splits(address, inside, card).items():
        url = hf_hub_url(repo, name, repo_type="dataset", revision=info.sha, endpoint=api.endpoint)
        shards.append(Shard(name, partial(_RemoteFile, url, sizes[name], api.endpoint), split))
    about = {"kind": "hub", "name": address, "revision": info.sha or "", "license": str(card.get("license") or "")}
    return read_shards(about, shards, limit, _class_names(card))


def _splits(address: str, names: list[str], card: dict[str, Any]) -> dict[str, str]:
    """Return one configuration's shards with their splits, taken from the card or else from the shards' names."""
    configs = [config for config in _listed(card.get("configs")) if isinstance(config, dict)]
    listed = {}
    for config in configs:
        found: dict[str, str] = {}
        for entry in _listed(config.get("data_files")):
            split, patterns = (entry.get("split"), entry.get("path")) if isinstance(entry, dict) else (None, entry)
            for pattern in _listed(patterns):
                found |= {name: str(split or split_in(name)) for name in names if fnmatchcase(name, str(pattern))}
        if found:
            listed["default" if config.get("default") else str(config.get("config_name"))] = found
    if not listed:
        for name in names:
            config_folder = "/".join(
                part for part in name.split("/")[:-1] if part.removeprefix("partial-") not in SPLITS
            )
            listed.setdefault(config_folder, {})[name] = split_in(name)
    if len(listed) > 1 and "default" not in listed:
        folders = ", ".join(sorted(posixpath.dirname(next(iter(found))) for found in listed.values()))
        raise DatasetError(f"{address} has several configurations; add one folder to it: {quoted(folders, 300)}")
    return listed.get("default") or next(iter(listed.values()))


def _class_names(card: dict[str, Any]) -> list[str]:
    """Read the class names from the card, for shards that do not carry them."""
    found = set()
    try:
        for info in _listed(card.get("dataset_info")):
            for feature in info.get("features", ()):
                if squash(feature["name"]) in COLUMNS["label"] and isinstance(feature.get("dtype"), dict):
                    names = feature["dtype"]["class_label"]["names"]
                    ordered = [names[key] for key in sorted(names, key=int)] if isinstance(names, dict) else names
                    found.add(tuple(map(str, ordered)))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DatasetError(f"cannot read the class names in the data set's card ({error!r})") from error
    return list(found.pop()) if len(found) == 1 else []


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _with_retries(call: Callable[[], T], what: str, endpoint: str) -> T:
    for wait in (*RETRY_WAITS, None):
        try:
            return call()
        except Exception as error:  # The hub's client has changed its HTTP library, and so its errors, twice.
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status in (401, 403, 404):
                raise DatasetError(
                    f"{what} was not found (HTTP {status}); check the name, or set HF_TOKEN if it is private or gated"
                ) from error
            if wait is None:
                raise DatasetError(f"cannot fetch {what} from {endpoint}: {quoted(str(error), 160)}") from error
            time.sleep(wait)
    raise AssertionError


class _RemoteFile(io.RawIOBase):
    """A seekable file that is read with HTTP range requests."""

    def __init__(self, url: str, size: int | None, endpoint: str) -> None:
        self._url, self._endpoint, self._position = url, endpoint, 0
        self._whole: bytes | None = None
        self._size = size or 0
        if not size:
            self._fetch(0, 1)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start, self._position = self._position, self._size if size < 0 else min(self._size, self._position + size)
        return self._fetch(start, self._position) if start < self._position else b""

    def _fetch(self, start: int, stop: int) -> bytes:
        def get() -> bytes:
            if self._whole is None:
                headers = {**build_hf_headers(), "Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
                response = get_session().get(self._url, headers=headers, timeout=_TIMEOUT)
                response.raise_for_status()
                if response.status_code == 206:
                    self._size = self._size or int(response.headers["Content-Range"].rpartition("/")[2])
                    if len(response.content) != stop - start:
                        raise OSError("the reply was cut short")
                    return bytes(response.content)
                self._whole, self._size = response.content, len(response.content)  # The mirror ignored the range.
            return self._whole[start:stop]

        return _with_retries(get, "the file", self._endpoint)
