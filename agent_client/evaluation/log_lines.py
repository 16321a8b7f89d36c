"""Writes episodes as the START, STEP and END lines of `eval --log`."""

from agent_client.evaluation.transcripts import FAILED, Transcript
from voiceenv.verdicts import CLASSIFY


def one_line(text: str) -> str:
    """Escape the line breaks and terminal controls in text that came from a user, a dataset or a model."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def log_lines(record: Transcript, model: str) -> str:
    """The lines of one episode. A rejected action has a line too, with the number that its step would have had."""
    lines, rewards = [f"[START] task={record['task']} env=voice-authenticity model={model}"], list[str]()
    failed = record["status"] == FAILED
    steps = [*record["steps"], {"refused": "none", "error": record["error"]}] if failed else record["steps"]
    taken = 0
    for step in steps:
        action = step.get("action", {})
        name = action.get("action_type") or step.get("refused", "forfeit")
        if action and name == CLASSIFY:
            name += f" label={action['label']} confidence={action['confidence']:.2f}"
        reward, done = f"{step.get('reward', 0):.2f}", str(step is steps[-1] and not failed).lower()
        error = step.get("error", "null")
        lines.append(f"[STEP] step={taken + 1} action={name} reward={reward} done={done} error={error}")
        if "reward" in step:
            taken += 1
            rewards.append(reward)
    success, score = ("false", "null") if failed else (str(record["success"]).lower(), f"{record['score']:.2f}")
    lines.append(f"[END] success={success} steps={taken} score={score} rewards={','.join(rewards)}")
    return "\n".join(map(one_line, lines))
