"""Small case sets whose voices a test chooses."""

import numpy as np

from voiceenv.cases.tasks import Tool
from voiceenv.dataset.case_sets.reading import open_case_set
from voiceenv.dataset.case_sets.writing import write_case_set

TOOL = Tool("probe", "A tool for tests.", 0.01, {"clean": 0.8})


def voice(speaker, segments, generator="", split="train", **columns):
    """The rows of one voice. It is fake if it has a generator, and then a copy of the speaker's real segments."""
    return [
        {
            "id": f"{split}/{speaker}/{generator}/{number}",
            "label": "fake" if generator else "real",
            "split": split,
            "recording": f"{speaker}/{generator}",
            "speaker": speaker,
            "generator": generator,
            "start": 2.0 * number,
            "end": 2.0 * number + 2,
            "original": f"{speaker}/{number}",
            **columns,
        }
        for number in range(segments)
    ]


def write_voices(root, *voices, **options):
    rows = [row for rows in voices for row in rows]
    write_case_set(root, **{"segments": rows, "readings": np.zeros((len(rows), 3, 1)), "tools": [TOOL], **options})
    return open_case_set(root)
