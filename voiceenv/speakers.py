"""Decides when two names mean the same speaker, for splits, folds, cases and confidence intervals alike."""

import unicodedata

_ASCII_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")


def speaker_key(name: str) -> str:
    """Return the name without differences of case, Unicode form, spacing, and typographic quotes or dashes.

    A blank name gives the empty string, which means that the speaker is not known.
    """
    return " ".join(unicodedata.normalize("NFKC", name).translate(_ASCII_PUNCTUATION).casefold().split())


def speaker_of(clip: dict[str, str], sample_id: str) -> str:
    """Return the key of the cluster that a clip or a case belongs to: its speaker, or itself if none is named."""
    speaker = speaker_key(clip.get("speaker", ""))
    return f"speaker {speaker}" if speaker else f"clip {sample_id}"
