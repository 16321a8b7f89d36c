"""Packs a batch of chats into one sequence in which each shared prefix stands once.

Every chat starts with the same prompt, and cases of one length and channel also share their first turns. Each token
attends to its own ancestors in the tree alone, so the loss and its gradient are those of the separate chats.
"""

from typing import Any

import torch

IGNORED = -100  # The label of a token that has no loss.


def pack(chats: list[dict[str, list[int]]]) -> dict[str, torch.Tensor]:
    """Each chat has `input_ids` and `labels`. Token `sources[i]` of the result must predict `labels[i]`."""
    nodes: dict[tuple[int, int], int] = {}  # The place of each token, by its parent's place and its id.
    paths, sources, labels = [], [], []
    for chat in chats:
        path = [-1]
        for token, label in zip(chat["input_ids"], chat["labels"], strict=True):
            if label != IGNORED:
                sources.append(path[-1])
                labels.append(label)
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths.append(torch.tensor(path[1:]))
    visible = torch.zeros(len(nodes), len(nodes), dtype=torch.bool)
    for places in paths:
        visible[places[:, None], places] = True
    visible.tril_()  # A parent always stands before its children.
    return {
        "input_ids": torch.tensor([[token for _, token in nodes]]),
        "position_ids": visible.sum(1)[None] - 1,
        "attention_mask": visible[None, None],
        "sources": torch.tensor(sources),
        "labels": torch.tensor(labels),
    }


def mean_loss(model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """The cross-entropy of a packed batch. Logits are computed only for the tokens that have a loss."""
    places, rows = batch["sources"].unique(return_inverse=True)
    inputs = {name: batch[name] for name in ("input_ids", "position_ids", "attention_mask")}
    logits = model(**inputs, logits_to_keep=places, use_cache=False).logits[0]
    return -logits.log_softmax(-1)[rows, batch["labels"]].mean()
