"""Where a language model's run is saved if the user names no folder."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agent_client.evaluation.folder import TRANSCRIPTS, read_settings
from agent_client.evaluation.run import Settings
from voiceenv.errors import SetupError


def default_folder(settings: Settings, model: str) -> Path:
    """A model's episodes cost money, so they are always saved, in a folder that the same command will find again."""
    digest = hashlib.sha256(json.dumps(settings.to_json(), sort_keys=True).encode()).hexdigest()[:8]
    name = re.sub(r"[^A-Za-z0-9._]+", "-", model.rpartition("/")[2]).strip(".-")[:60]
    return Path("runs", f"{name or 'model'}-{digest}")


def folders_of_other_lengths(folder: Path, settings: Settings) -> list[Path]:
    """The default folders whose settings differ from these only in the number of episodes, the newest first."""
    found = {}
    for other in folder.parent.glob(f"{folder.name.rpartition('-')[0]}-{'[0-9a-f]' * 8}"):
        with suppress(SetupError, OSError):  # A folder that cannot be read is not known to be of this run.
            if other != folder and replace(read_settings(other).settings, episodes=settings.episodes) == settings:
                found[other] = (other / TRANSCRIPTS).stat().st_mtime_ns
    return sorted(found, key=found.__getitem__, reverse=True)
