"""What reading a verdict's reasoning costs: `python benchmarks/reasoning.py`.

Times are CPU times, the best of several passes. The yardstick, measured in the same run, is the least that any reader
must do: lower-casing the text and finding its words with a regular expression.
"""

import random
import re
import time
from collections.abc import Callable, Sequence

from grader_service.classic import reasoning
from grader_service.classic.reasoning import argument, read_reasoning
from grader_service.classic.reasoning.words import phrases

KIB = 1024
PASSES = 7
TEXTS = 1000

_WORDS = re.compile(r"[a-z]+")
_OPENINGS = (
    "Jitter is {:.4f} and the HNR is {:.1f} dB, which suggests {side} speech.",
    "Although the shimmer ({:.3f}) looks {other}, the rolloff of {:.0f} Hz does not.",
    "The MFCC spread (z {:+.2f}) and the ZCR of {:.3f} are typical of {side} voices.",
    "A shimmer of {:.3f} is unusual for a {other} speaker, and so is a jitter of {:.4f}.",
)
_MIDDLES = (
    "The clip is closer to the {side} centroid ({:.2f} against {:.2f}).",
    "Cosine similarity to {side} is {:.2f}, to {other} {:.2f}.",
    "Most signals point to {side}, with reliabilities of {:.2f} to {:.2f}.",
)
_ENDINGS = ("So it is {side}.", "Verdict: {side}.", "I lean {side}.", "Overall, probably {side}.")


def typical_texts(rng: random.Random) -> list[str]:
    texts = []
    for _ in range(TEXTS):
        side, other = rng.sample(("real", "synthetic"), 2)
        template = " ".join(rng.choice(part) for part in (_OPENINGS, _MIDDLES, _ENDINGS))
        texts.append(template.format(*(rng.uniform(0, 20) for _ in range(4)), side=side, other=other))
    return texts


def hostile_texts(rng: random.Random) -> dict[str, str]:
    """At least 16 KiB of each kind of text that makes some stage work hardest."""
    known = sorted({word for phrase, _ in phrases() for word in phrase})
    short = [word for word in known if len(word) <= 3 and word.isalpha()]
    repeated = ("ai,", "ai.", "x,", "ai:no.", "(ai)", "(x)", "(", ".", "\n", "no ai ", "ai but ", "ai or ", "é ", "😀a")
    texts = {f"{unit!r} repeated": unit * 16 * KIB for unit in repeated}
    texts["prose"] = " ".join(typical_texts(rng))
    texts["random known words"] = " ".join(rng.choices(known, k=8 * KIB))
    for size in (1, 2, 3, 5, 12):
        clauses = (" ".join(rng.sample([*rng.choices(short, k=size), "ai"], size + 1)) for _ in range(4 * KIB))
        texts[f"distinct clauses of {size + 1} words"] = "".join(clause + rng.choice(",.;:") for clause in clauses)
    return texts


def forget_texts() -> None:
    reasoning._read_cached.cache_clear()


def forget_everything() -> None:
    forget_texts()
    argument._cached_clause.cache_clear()


def cost(read: Callable[[str], object], texts: Sequence[str], before_each: Callable[[], None] | None = None) -> float:
    """Seconds a text."""
    best = float("inf")
    for _ in range(PASSES):
        start = time.process_time()
        for text in texts:
            if before_each:
                before_each()
            read(text)
        best = min(best, time.process_time() - start)
    return best / len(texts)


def first_bytes(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def main() -> None:
    rng = random.Random(0)
    texts = typical_texts(rng)
    yardstick = cost(lambda text: _WORDS.findall(text.lower()), texts)
    print(f"Typical reasoning, {sum(map(len, texts)) / len(texts):.0f} characters, with varied figures")
    for name, seconds in (
        ("yardstick", yardstick),
        ("wording seen before", cost(read_reasoning, texts)),
        ("new wording, known clauses", cost(read_reasoning, texts, forget_texts)),
        ("nothing cached", cost(read_reasoning, texts, forget_everything)),
    ):
        print(f"  {name:32}{seconds * 1e6:7.1f} us {seconds / yardstick:6.1f}x the yardstick")

    print("Hostile reasoning, nothing cached: 16 KiB, and its ratio to 1 KiB (16 is linear)")
    rows = []
    for name, text in hostile_texts(rng).items():
        small, large = (cost(read_reasoning, [first_bytes(text, n * KIB)] * 3, forget_everything) for n in (1, 16))
        rows.append((large, large / small, name))
    for seconds, growth, name in sorted(rows, reverse=True):
        print(f"  {name:32}{seconds * 1e3:7.2f} ms {growth:6.1f}x")


if __name__ == "__main__":
    main()
