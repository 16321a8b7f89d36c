"""Finds the files that a manifest names, though it was written on another system or machine."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from pathlib import Path

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


def shown(name: str) -> str:
    """Return a file's name as valid Unicode in one form, whatever bytes the file system holds."""
    return unicodedata.normalize("NFC", name.encode("utf-8", "backslashreplace").decode())


def name_key(written: str) -> str:
    """Return the same text for a path whatever its case, its slashes and its Unicode form. Empty text stays empty."""
    return written and _fold(_slashed(written))


def walk(root: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder with its files, following links, and skipping hidden files and archivers' folders.

    A folder that cannot be listed raises OSError, or is passed to `on_error` and skipped.
    """

    def fail(error: OSError) -> None:
        raise error

    for folder, children, files in os.walk(root, onerror=on_error or fail, followlinks=True):
        inside = {os.path.realpath(above) for above in (Path(folder), *Path(folder).parents)}
        children[:] = sorted(
            name
            for name in children
            if not name.startswith((".", "__MACOSX", "@eaDir"))
            and os.path.realpath(os.path.join(folder, name)) not in inside  # A link to a parent would loop.
        )
        yield folder, sorted(name for name in files if not name.startswith("."))


class Locator:
    """Resolves a manifest's paths against the folder `root`.

    `written` holds all of the manifest's paths. The prefix that the absolute ones share is left out of clips' names.
    """

    def __init__(self, root: Path, written: Iterable[str]) -> None:
        self._root = os.path.abspath(root)
        folders = {tuple(path.split("/")[:-1]) for path in map(_slashed, written) if _ABSOLUTE.match(path)}
        self._shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))
        self._listings: dict[str, dict[str, list[str]]] = {}

    def locate(self, written: str) -> tuple[str, str]:
        """Return a relative name and a path. A file that cannot be found keeps the path that was written."""
        path = _slashed(written)
        if not _ABSOLUTE.match(path):
            path = self._find(path) or path
            return shown(path), os.path.join(self._root, path)
        parts = path.split("/")
        if path.startswith(self._root + "/"):
            return self.locate(path[len(self._root) + 1 :])
        if not os.path.isfile(path):  # The collection has moved: look for the longest tail of the path.
            for cut in range(1, max(self._shared, 1) + 1):
                if found := self._find("/".join(parts[cut:])):
                    return shown(found), os.path.join(self._root, found)
        return shown("/".join(parts[max(self._shared, 1) :])), path

    def _find(self, relative: str) -> str | None:
        """Find a file even if its case, Unicode form or extension differs, provided that only one file fits."""
        if os.path.isfile(os.path.join(self._root, relative)):
            return relative
        found = ""
        for part in relative.split("/"):
            folder = os.path.join(self._root, found)
            matches = [part] if os.path.exists(os.path.join(folder, part)) else self._listing(folder).get(_fold(part))
            if not matches or len(matches) > 1:
                return None
            found = posixpath.join(found, matches[0])
        return found

    def _listing(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict(list)
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                for key in {_fold(name), _fold(os.path.splitext(name)[0])}:
                    listing[key].append(name)
        return self._listings[folder]


def _slashed(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
