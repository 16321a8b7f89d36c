"""Peak memory of `voiceenv build` at 5,000 clips against 500.

usage: python benchmarks/pipeline_memory.py

Every clip is really measured, with an empty cache. They are 0.3 s long so that this ends in a minute or two.
The figures include the tables. It exits with 1 if either ratio has regressed to above 1.3.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.feature_pipeline.voices import write_collection

SIZES = (500, 5000)


def peaks(manifest: Path, clips: int, scratch: Path) -> tuple[float, float]:
    """Resident megabytes of the build's own process, and of it with all its workers, sampled 20 times a second."""
    words = [
        "build",
        manifest,
        "--limit-per-class",
        clips // 2,
        "--out",
        scratch / "data",
        "--cache",
        scratch / "cache",
    ]
    own = whole = 0
    with subprocess.Popen([sys.executable, "-m", "voiceenv_cli", *map(str, words)], stdout=subprocess.DEVNULL) as build:
        process = psutil.Process(build.pid)
        while build.poll() is None:
            with suppress(psutil.NoSuchProcess):
                sizes = [member.memory_info().rss for member in (process, *process.children(recursive=True))]
                own, whole = max(own, sizes[0]), max(whole, sum(sizes))
            time.sleep(0.05)
    if build.returncode:
        sys.exit("the build failed")
    return own / 1e6, whole / 1e6


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        manifest = write_collection(Path(folder, "audio"), SIZES[-1] // 2, 0.3)
        small, large = (peaks(manifest, clips, Path(folder, str(clips))) for clips in SIZES)
    print(f"{'peak MB':<14}{SIZES[0]:>7,}{SIZES[1]:>7,}  ratio")
    for name, before, after in zip(("build process", "with workers"), small, large, strict=True):
        print(f"{name:<14}{before:7.0f}{after:7.0f}  {after / before:.2f}")
    return int(max(large[0] / small[0], large[1] / small[1]) > 1.3)


if __name__ == "__main__":
    sys.exit(main())
