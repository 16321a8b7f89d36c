"""Makes the starter dataset or, with --cases, its case set. A later run reuses what is in the work folder."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from voiceenv.dataset.reading import STARTER
from voiceenv.dataset.writing import prune
from voiceenv.errors import VoiceEnvError


def make_classic(work: Path, out: Path, *, keep_clips: bool) -> int:
    from scripts.starter.downloads import require_programs
    from scripts.starter.manifest import MANIFEST, write_manifest
    from scripts.starter.provenance import provenance

    require_programs()
    if not (keep_clips and (work / MANIFEST).exists()):
        write_manifest(work)
    about = work / "provenance.json"
    about.write_text(json.dumps(provenance(work)), "ascii")
    build = ["build", str(work / MANIFEST), "--out", str(out), "--provenance", str(about)]
    status = subprocess.call([sys.executable, "-m", "voiceenv_cli", *build])
    if status == 0 and out == STARTER.resolve():  # The wheel carries one version.
        prune(out)
    return status


def make_cases(work: Path, out: Path, corpus: Path | None, cache: Path | None, workers: int) -> int:
    """Makes the clips from `corpus`, or keeps those of the last run if it is None, and then builds the case set."""
    from scripts.starter.cases.building import build, make_clips

    if corpus:
        make_clips(work, corpus)
    print(f"Case set {build(work, out, cache or work / 'cache', workers)} is in {out}")
    return 0


def main() -> int | str:
    parser = argparse.ArgumentParser("python -m scripts.starter", description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/starter"), help="for downloads and audio, about 2 GB")
    parser.add_argument("--out", type=Path, default=STARTER, help="the dataset folder; default: the bundled one")
    parser.add_argument("--keep-clips", action="store_true", help="only measure the clips of the last run again")
    cases = parser.add_argument_group("the case set")
    cases.add_argument("--cases", action="store_true", help="make the case set, and leave the classic tables alone")
    cases.add_argument("--speechocean762", type=Path, metavar="DIR", help="that corpus, unpacked (openslr.org/101)")
    cases.add_argument("--cache", type=Path, metavar="DIR", help="for measurements; default: in the work folder")
    cases.add_argument("--workers", type=int, default=2, help="processes that measure")
    options = parser.parse_args()
    if options.cases and not (options.speechocean762 or options.keep_clips):
        parser.error("--cases needs --speechocean762 DIR, or --keep-clips after an earlier run")
    if options.speechocean762 and not options.cases:
        parser.error("--speechocean762 is only used with --cases")
    work, out = options.work.resolve(), options.out.resolve()
    try:
        if options.cases:
            corpus = None if options.keep_clips else options.speechocean762
            return make_cases(work, out, corpus, options.cache, options.workers)
        return make_classic(work, out, keep_clips=options.keep_clips)
    except ModuleNotFoundError as error:
        return f"error: {error.name} is not installed; run: pip install -r scripts/starter/requirements.txt"
    except (VoiceEnvError, OSError) as error:
        return f"error: {error}"


if __name__ == "__main__":
    sys.exit(main())
