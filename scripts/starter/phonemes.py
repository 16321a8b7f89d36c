"""Text to IPA through eSpeak NG, which both neural models take their input from."""

import re
import unicodedata

from scripts.starter.downloads import run

# eSpeak NG has no Nynorsk, so the spelling rules of Bokmål read it.
_ESPEAK_LANGUAGES = {"en": "en-us", "nn": "nb"}

# A model that was trained on English alone lacks these phonemes, so each maps to the nearest English one.
_NEAREST_ENGLISH = str.maketrans(
    {"r": "ɹ", "ʁ": "ɹ", "ʀ": "ɹ", "x": "h", "ç": "ʃ", "ɣ": "ɡ", "ɦ": "h", "c": "t", "ɟ": "d", "ɲ": "nj", "ʎ": "lj"}
    | {"ɭ": "l", "ʂ": "ʃ", "ɕ": "ʃ", "ʑ": "ʒ", "ʋ": "v", "ʲ": "j", "ɥ": "w", "y": "u", "ʉ": "u", "ʏ": "ʊ", "ø": "ɜ"}
    | {"œ": "ɜ", "a": "ɑ", "e": "ɛ", "o": "ɔ"}
)


def espeak_language(language: str) -> str:
    return _ESPEAK_LANGUAGES.get(language, language)


def phonemes(text: str, language: str) -> str:
    """Decomposed IPA, with the punctuation that eSpeak NG drops put back."""
    clauses = []
    for words, mark in re.findall(r"(\w[^.,!?;:]*)([.,!?;:]?)", text):
        ipa = run("espeak-ng", "-q", "--ipa", "-v", espeak_language(language), text=words)
        clauses.append(" ".join(re.sub(r'\([a-z-]+\)|["^-]', "", ipa).split()) + (mark or "."))
    return unicodedata.normalize("NFD", " ".join(clauses))


def with_english_accent(ipa: str) -> str:
    return "".join(sound for sound in ipa.translate(_NEAREST_ENGLISH) if not unicodedata.combining(sound))
