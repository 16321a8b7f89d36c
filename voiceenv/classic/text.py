"""The text that a language model reads: the prompt, and observations. Every harness shows these same words."""

from voiceenv.classic.actions import DESCRIPTIONS
from voiceenv.classic.tasks import MAX_STEPS
from voiceenv.features import SPECTRAL_SCALARS, TEMPORAL_FEATURES
from voiceenv.v1 import observation_pb2 as pb

_ACTIONS = "\n".join(f"- {name}: {description}" for name, description in DESCRIPTIONS.items())

PROMPT = f"""\
You are investigating whether a recording is a real human voice (label 0) or a fake, synthetic one (label 1). \
Both are equally likely. You cannot listen: you ask for measurements, one action a step.

Actions:
{_ACTIONS}

final_classify takes a label, a confidence (the probability, 0 to 1, that your label is right) and your reasoning. \
You have at most {MAX_STEPS} actions, the verdict included. Each observation lists the actions allowed next. \
"z" counts standard deviations from the average of real and fake voices together. Which way a measurement points \
depends on the data, and the analysis tells you.

You get two grades.
- Skill is 1 - 4(p - y)^2, where p is your probability of fake and y is the true label. Sure and right is 1, \
confidence 0.5 is 0, sure and wrong is -3, and no verdict is -1. State the probability that you really believe.
- Score rewards a right label, a calibrated confidence, gathering each kind of evidence (features before the \
comparison), analysing it afterwards, wasting no step, and reasoning that cites the evidence you gathered and \
agrees with your label.
In realtime_detection, each step past the second, the verdict included, takes 0.03 from both."""


def render(observation: pb.Observation) -> str:
    """An observation as compact text."""
    visible = observation.visible_features
    lines = [
        f"Task: {observation.task_name} ({observation.difficulty}). Step {observation.step_number} of {MAX_STEPS}."
    ]
    if observation.actions_taken:
        lines.append("Taken: " + ", ".join(observation.actions_taken))
    if visible.HasField("temporal"):
        lines.append("Temporal: " + _scalars(visible.temporal, TEMPORAL_FEATURES))
    if visible.HasField("spectral"):
        lines.append("Spectral: " + _scalars(visible.spectral, SPECTRAL_SCALARS))
        for name in ("mfcc_means", "mfcc_stds"):
            scores = getattr(visible.spectral, name + "_normalized")
            lines.append(f"  {name} 0-19 (z): " + " ".join([f"{z:.1f}" for z in scores]))
    if visible.HasField("comparison"):
        lines.append(_comparison(visible.comparison))
    if visible.HasField("analysis"):
        lines.append(visible.analysis.summary)
        lines += map(_signal, visible.analysis.signals)
    lines.append("Hint: " + observation.hint)
    if observation.available_actions:
        lines.append("Allowed next: " + ", ".join(observation.available_actions))
    return "\n".join(lines)


def _scalars(evidence: object, names: tuple[str, ...]) -> str:
    return ", ".join([f"{n} {getattr(evidence, n):.4g} (z {getattr(evidence, n + '_normalized'):+.2f})" for n in names])


def _comparison(seen: pb.Comparison) -> str:
    return (
        f"Comparison: cosine similarity to real {seen.cosine_similarity_to_real:.2f}, "
        f"to fake {seen.cosine_similarity_to_fake:.2f} (similarity_differential {seen.similarity_differential:.2f}); "
        f"distance to real {seen.euclidean_distance_to_real:.2f}, to fake {seen.euclidean_distance_to_fake:.2f}; "
        f"closer to {seen.closer_to}"
    )


def _signal(signal: pb.Signal) -> str:
    return (
        f"  {signal.name} {signal.value:.4g} points to {signal.points_to} (typical real {signal.typical_real:.4g}, "
        f"fake {signal.typical_fake:.4g}; right {signal.reliability:.0%} of the time)"
    )
