"""Settings come from flags, then the environment, then `.env` in the working folder."""

import codecs
import io
from pathlib import Path

from voiceenv.errors import SetupError


def load_dotenv() -> None:
    """Copy the settings in `.env` into the environment, except those that are already set there."""
    path = Path(".env")
    if not path.is_file():
        return
    import dotenv

    try:
        data = path.read_bytes()
        # PowerShell's `>` writes UTF-16, and Notepad may add a byte order mark.
        text = data.decode(
            "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig", "replace"
        )
        dotenv.load_dotenv(stream=io.StringIO(text, newline=None), interpolate=False)
    except (OSError, ValueError) as error:
        raise SetupError(f"cannot read .env: {error}") from error
