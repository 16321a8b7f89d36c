"""Speed and memory of `voiceenv detect` on one core.

usage: python benchmarks/detect.py [--data DIR] [--audio FILE]

It compares the `neural` tool with the stock `transformers` encoder (which needs PyTorch), and runs the command on six
minutes and on an hour of unbroken speech. Without --audio it makes its own. It exits with 1 if the tool takes more than
a tenth of the stock encoder's CPU time, the command is slower than 10 times real time, or the hour takes more than 1.2
times the memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import soundfile

sys.path.insert(0, str(Path(__file__).parent.parent))

from feature_pipeline.recording import SAMPLE_RATE, Excerpt
from feature_pipeline.speech.segments import Segment, find_segments
from feature_pipeline.speech.stream import read_blocks, to_mono
from feature_pipeline.tools import neural
from tests.feature_pipeline.voices import voice

MINUTES = (6, 60)
SEGMENTS = 8


def cpu_milliseconds(function, segments) -> float:
    function(segments[0])
    before = time.process_time()
    for samples in segments:
        function(samples)
    return 1000 * (time.process_time() - before) / len(segments)


def compare_encoders(speech: np.ndarray) -> float:
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    torch.set_num_threads(1)
    extractor, encoder = WhisperFeatureExtractor(), WhisperModel.from_pretrained(neural.locate()).encoder

    def stock(samples: np.ndarray) -> None:
        with torch.inference_mode():
            encoder(extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features)

    segments = [found.samples for found in find_segments([speech]) if isinstance(found, Segment)][:SEGMENTS]
    ours, theirs = cpu_milliseconds(neural.measure, segments), cpu_milliseconds(stock, segments)
    print(f"neural tool {ours:.0f} ms of CPU a segment, stock encoder {theirs:.0f} ms: ratio {ours / theirs:.3f}")
    return ours / theirs


def run_detect(file: Path, options: list[str]) -> tuple[float, float]:
    """Print one run's figures, and return its multiple of real time and the peak megabytes of all its processes."""
    words = [sys.executable, "-m", "voiceenv_cli", "detect", str(file), "--json", *options]
    peak, cpu, started = 0, {}, time.monotonic()
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(words, stdout=output, stderr=subprocess.DEVNULL) as command:
            while command.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    members = [psutil.Process(command.pid), *psutil.Process(command.pid).children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in members))
                    cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in members}
                time.sleep(0.1)
        elapsed = time.monotonic() - started
        if command.returncode:
            sys.exit(f"this failed: {' '.join(words)}")
        output.seek(0)
        (result,) = json.load(output)["results"]
    duration, segments = result["duration"], result["segments"]
    speed, cpu_speed = duration / elapsed, duration / sum(cpu.values())
    print(
        f"{duration / 60:.0f} minutes, {len(segments)} segments, {len(segments[0]['readings'])} tools: "
        f"{speed:.1f} times real time ({cpu_speed:.1f} by CPU time), {peak / 1e6:.0f} MB"
    )
    return speed, peak / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--audio", type=Path, help="speech to repeat")
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    if arguments.audio:
        speech = np.concatenate([*map(to_mono, read_blocks(str(arguments.audio), arguments.audio.suffix, Excerpt()))])
    else:
        speech = np.concatenate([voice(seed, 6) for seed in range(10)])
    ratio, runs = compare_encoders(speech), []
    with tempfile.TemporaryDirectory() as folder:
        for minutes in MINUTES:
            file = Path(folder) / f"{minutes}.wav"
            soundfile.write(file, np.resize(speech, minutes * 60 * SAMPLE_RATE), SAMPLE_RATE)
            runs.append(run_detect(file, ["--data", arguments.data] if arguments.data else []))
    growth = runs[1][1] / runs[0][1]
    print(f"memory, an hour against six minutes: {growth:.2f}")
    return int(ratio > 0.1 or min(speed for speed, _ in runs) < 10 or growth > 1.2)


if __name__ == "__main__":
    sys.exit(main())
