"""The advice in an observation. It follows from the rules and the actions, never from the clip."""

from env_service.classic.episodes import EpisodeState
from voiceenv.classic.actions import ANALYZE, EVIDENCE
from voiceenv.classic.tasks import MAX_STEPS, REALTIME_STEP_COST
from voiceenv.verdicts import CLASSIFY


def hint(state: EpisodeState) -> str:
    task, history = state.task, state.history
    if not state.available_actions:
        return "The episode is over." if CLASSIFY in history else "The episode ended with no verdict."
    sentences = [] if history else [task.description]
    missing = [kind for request, kind in EVIDENCE.items() if request not in history]
    if task.realtime and CLASSIFY in state.available_actions:
        sentences.append(f"You can classify now. Each further step, the verdict included, costs {REALTIME_STEP_COST}.")
    if len(history) == MAX_STEPS - 1:
        sentences.append(f"This is the last step: anything but {CLASSIFY} ends the episode with no verdict.")
        return " ".join(sentences)
    if missing:
        sentences.append(f"Evidence not yet gathered: {', '.join(missing)}.")
    elif history[-1] == ANALYZE:
        sentences.append("All the evidence is gathered and analysed.")
    else:
        sentences.append("All the evidence is gathered. An analysis would weigh it.")
    if task.noise:
        sentences.append(f"A reading taken now has noise of {task.noise[len(history)]} standard deviations.")
    return " ".join(sentences)
