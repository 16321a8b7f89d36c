"""The credits and licences that are stored in the case set."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from scripts.starter import provenance as classic
from scripts.starter.cases.humans import CORPUS
from scripts.starter.provenance import credit_rows, debian_package

DESCRIPTION = (
    "Human speech from speechocean762 and Debian packages, with two synthetic voices for each speaker on that "
    "speaker's channel. It holds readings and fits only, and no audio or text. Its generators are vocoders, voice "
    "changers and small text-to-speech systems. None is a modern voice cloning system."
)
CHANGES = (
    "Recordings were joined, cut, shortened in their pauses, filtered and given a simulated room and noise. "
    "Each was also remade by a vocoder or a voice changer. No speaker or author endorses this dataset."
)
_CORPUS = (
    CORPUS,
    "OpenSLR 101; arXiv 2104.01378",
    "Junbo Zhang and others (Interspeech 2021)",
    "CC-BY-4.0",
)


def provenance(work: Path) -> dict[str, Any]:
    """Extends the classic starter's credits. Those of Debian's generators are from each package's copyright file."""
    shared = classic.provenance(work)
    praat = (f"praat-parselmouth {version('praat-parselmouth')}", "Paul Boersma, David Weenink; Yannick Jadoul")
    generators = credit_rows(
        (
            "lpcnet",
            debian_package("codec2"),
            "Jean-Marc Valin, Mozilla, the Xiph.Org Foundation; David Rowe",
            "BSD-3-Clause; LGPL-2.1",
        ),
        ("psola", *praat, "GPL-3.0-or-later"),
        ("lpc", *praat, "GPL-3.0-or-later"),
        ("rubberband", debian_package("librubberband2"), "Particular Programs Ltd", "GPL-2.0-or-later"),
        (
            "diphone",
            f"{debian_package('festvox-kallpc16k')}, {debian_package('festvox-kdlpc16k')}",
            "Alan W Black, Kevin Lenzo; CSTR, University of Edinburgh",
            "BSD-like",
        ),
        (
            "hts",
            debian_package("festvox-us-slt-hts"),
            "Carnegie Mellon University; Nagoya Institute of Technology",
            "BSD-like",
        ),
    )
    # The one speaker of Asterisk's Spanish prompts appears in English only.
    recordings = [entry for entry in shared["recordings"] if "asterisk-core-sounds-es" not in entry["from"]]
    return {
        "name": "starter",
        "description": DESCRIPTION,
        "made_by": "python -m scripts.starter --cases",
        "changes": CHANGES,
        "recordings": [*credit_rows(_CORPUS), *recordings],
        "generators": [*shared["generators"], *generators],
    }
