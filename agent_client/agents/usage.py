"""What the requests of one episode used: tokens, time, and the way in which the model was asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Usage:
    """The totals over the answered requests of one episode."""

    # The keys are "prompt" and "completion", and "cached" and "reasoning" where the endpoint counts those parts.
    tokens: dict[str, int] = field(default_factory=dict)
    requests: int = 0
    seconds: float = 0.0
    cost: float | None = None  # Few endpoints state one.
    served_models: set[str] = field(default_factory=set)
    output_mode: str = ""  # The mode of the episode's last request.
    adaptations: list[str] = field(default_factory=list)

    def add_request(self, tokens: Mapping[str, int], seconds: float, served_model: str, cost: float | None) -> None:
        self.requests += 1
        self.seconds += seconds
        for name, count in tokens.items():
            self.tokens[name] = self.tokens.get(name, 0) + count
        if served_model:
            self.served_models.add(served_model)
        if cost is not None:
            self.cost = (self.cost or 0.0) + cost

    def record(self) -> dict[str, Any]:
        """Return the "usage" field of a transcript. The tokens have a field of their own."""
        record = {
            "requests": self.requests,
            "seconds": round(self.seconds, 4),
            "served_models": sorted(self.served_models),
            "output_mode": self.output_mode,
            "adaptations": self.adaptations,
        }
        return record if self.cost is None else record | {"cost": self.cost}
