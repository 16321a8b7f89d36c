"""The named steps whose results are cached. Each has its own version, and so its own cache file.

Raise an extractor's version whenever a change alters its output. `tests/feature_pipeline/test_extractors.py` fails
when the output changes and the version does not.
"""

from dataclasses import dataclass
from functools import cache
from importlib import metadata


@dataclass(frozen=True)
class Extractor:
    """One kind of cached result. `libraries` are those that it needs beyond the audio libraries that all share."""

    name: str
    version: str
    libraries: tuple[str, ...] = ()

    def library_versions(self) -> dict[str, str]:
        return {name: installed_version(name) for name in self.libraries}


# The 48 features of a recording's first seconds, in every condition. Release 0.1.0 named its cache after this
# version string, so caches that it wrote stay valid. Any new string will do as the next version.
CLIP_FEATURES = Extractor("features", "ef326de7c19575b2")
# The same in the clean condition alone, which is enough to find duplicates and to make the splits.
CLEAN_CLIP_FEATURES = Extractor("clean_features", CLIP_FEATURES.version)


@cache
def installed_version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:  # A library may come under another name, as onnxruntime-gpu does.
        return "absent"
