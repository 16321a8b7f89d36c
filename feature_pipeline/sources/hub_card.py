"""What a data set's card says: its configurations, the files of their splits, and its class names."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from typing import Any

from fsspec.utils import glob_translate

from feature_pipeline.sources.split_names import splits_of
from feature_pipeline.sources.vocabulary import COLUMNS, squash
from voiceenv.errors import DatasetError, quoted

Card = dict[str, Any]


@dataclass
class Configuration:
    splits: dict[str, str] = field(default_factory=dict)  # shard -> split
    notes: list[str] = field(default_factory=list)


def configurations(card: Card, names: Sequence[str]) -> dict[str, Configuration]:
    """Return the card's configurations that have any of the shards `names`."""
    found = {}
    for config in _configs(card):
        configuration = Configuration()
        for split, pattern in _patterns(config):
            shards = list(filter(_compiled(pattern).match, names))
            if not shards:
                configuration.notes.append(f"The card's pattern {quoted(pattern, 120)} matches no parquet file")
            given = dict.fromkeys(shards, split) if split else splits_of(shards)
            for earlier in sorted(
                {configuration.splits.get(name, split) for name in shards} - {split} if split else ()
            ):
                configuration.notes.append(
                    f"The card puts some shards in both {quoted(earlier)} and {quoted(split)}. They were read once, "
                    f"as {quoted(split)}"
                )
            configuration.splits |= given
        if configuration.splits:
            found[str(config.get("config_name", "default"))] = configuration
    return found


def default_configuration(card: Card) -> str:
    return next((str(config.get("config_name")) for config in _configs(card) if config.get("default")), "default")


def class_names(card: Card, configuration: str) -> list[str]:
    """Read the class names, for shards that do not carry them."""
    found = set()
    try:
        infos = _listed(card.get("dataset_info"))
        for info in [info for info in infos if info.get("config_name") == configuration] or infos:
            for feature in info.get("features", ()):
                if squash(feature["name"]) in COLUMNS["label"] and isinstance(feature.get("dtype"), dict):
                    names = feature["dtype"]["class_label"]["names"]
                    ordered = [names[key] for key in sorted(names, key=int)] if isinstance(names, dict) else names
                    found.add(tuple(map(str, ordered)))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DatasetError(f"cannot read the class names in the data set's card ({error!r})") from error
    return list(found.pop()) if len(found) == 1 else []


def _configs(card: Card) -> list[dict[str, Any]]:
    return [config for config in _listed(card.get("configs")) if isinstance(config, dict)]


def _patterns(config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each of a configuration's patterns with its split, which is empty if the card gives none."""
    folder = str(config.get("data_dir") or "")
    for entry in _listed(config.get("data_files") or ("**" if folder else None)):
        if not isinstance(entry, dict):
            entry = {"": entry}
        for split, patterns in [(entry.get("split"), entry["path"])] if "path" in entry else entry.items():
            for pattern in _listed(patterns):
                yield str(split or ""), posixpath.normpath(posixpath.join(folder, str(pattern)))


def _compiled(pattern: str) -> re.Pattern[str]:
    """Match as the `datasets` library does: * stays within a folder, and ** stands for any number of them."""
    try:
        return re.compile(glob_translate(pattern))
    except ValueError:  # Older cards write **.parquet, which older versions of that library took.
        return re.compile(translate(pattern))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
