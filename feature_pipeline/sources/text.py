"""Text files in the encodings that editors and spreadsheets save."""

import codecs
from pathlib import Path

from voiceenv.errors import DatasetError

MAX_TEXT_BYTES = 1 << 30
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise DatasetError(f"{path.name} is larger than 1 GiB, the limit for a manifest or protocol")
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise DatasetError(f"{path.name} is a workbook or an archive; save it as CSV, or unpack it")
    encodings = [name for mark, name in _MARKS.items() if content.startswith(mark)][:1]
    if not encodings and b"\0" in content[:2]:  # This is UTF-16 without a byte order mark.
        encodings = ["utf-16-be" if content[0] == 0 else "utf-16-le"]
    for encoding in encodings or ["utf-8-sig", "cp1252"]:
        try:
            text = content.decode(encoding).rstrip("\0\x1a")
        except UnicodeError:
            continue
        if "\0" not in text:
            return text
    raise DatasetError(
        f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252; a source is a folder, a CSV manifest, "
        "an ASVspoof protocol, a parquet file or hf://OWNER/NAME"
    )
