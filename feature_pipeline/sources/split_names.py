"""Reads splits from the paths of shards and tables, such as data/test-00000-of-00002.parquet or test/metadata.csv."""

import posixpath
import re
from collections.abc import Sequence

from feature_pipeline.sources.vocabulary import SPLITS

PARTIAL = "partial-"  # The hub puts this before the folder of a split that it converted only in part.


def split_in(name: str) -> str:
    """Return the split that one path names, and train if it names none."""
    return _named_split(name) or "train"


def splits_of(names: Sequence[str]) -> dict[str, str]:
    """Return each path's split. A folder or file that stands beside one for train is a split too, whatever its name."""
    splits = {name: _named_split(name) for name in names}
    beside_train = {
        parent
        for name, split in splits.items()
        if SPLITS.get(split) == "train"
        for parent, part in _steps(name)
        if SPLITS.get(_named_split(part)) == "train"
    }
    for name, split in splits.items():
        own = next((part for parent, part in reversed(_steps(name)) if parent in beside_train), "")
        stem = re.sub(r"([-_.]\d+(-of-\d+)?.*)?\.parquet$", "", own) if own.endswith(".parquet") else own
        is_a_name = re.search(r"[^\W\d_]", stem) and not stem.startswith("metadata")
        splits[name] = split or (split_of_folder(stem) if is_a_name else "train")
    return splits


def configurations_of(names: Sequence[str]) -> dict[str, list[str]]:
    """Group paths by the folder that holds their splits."""
    parents = {parent for name in names for parent, part in _steps(name)[:-1] if split_of_folder(part) in SPLITS}
    groups: dict[str, list[str]] = {}
    for name in names:
        folder = next((parent for parent, _ in _steps(name) if parent in parents), posixpath.dirname(name))
        groups.setdefault(folder, []).append(name)
    return groups


def split_of_folder(folder: str) -> str:
    """Return the split in a folder's name as the hub's conversion writes it: [partial-]SPLIT[-partN]."""
    return re.sub(r"-part\d+$", "", folder.removeprefix(PARTIAL))


def _named_split(name: str) -> str:
    if sharded := re.fullmatch(r"(\w+)-\d{5}-of-\d{5}.*", posixpath.basename(name)):
        return sharded[1]
    return next((SPLITS[word] for word in reversed(re.findall("[a-z]+", name.lower())) if word in SPLITS), "")


def _steps(name: str) -> list[tuple[str, str]]:
    """Return each part of a path with the folder that holds it."""
    parts = name.split("/")
    return [("/".join(parts[:depth]), part) for depth, part in enumerate(parts)]
