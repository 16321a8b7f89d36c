"""Fine-tunes SmolLM2 on a file from `voiceenv export`, with TRL's SFTTrainer on a CPU.

python examples/fine_tuning/train.py CHATS.jsonl OUT_FOLDER
"""

import argparse
import random
import time
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from prefix_tree import mean_loss, pack
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer

HERE = Path(__file__).parent
BATCH_SIZE = 4
FROZEN_LAYERS = 15  # The lower half of the model needs no backward pass, which saves a third of the time.


class PrefixTreeTrainer(SFTTrainer):
    """SFTTrainer's usual loss, on batches from `pack`."""

    def compute_loss(self, model: Any, inputs: dict[str, torch.Tensor], *_: Any, **__: Any) -> torch.Tensor:
        return mean_loss(model, inputs)


def in_batches_with_one_opening(chats: Dataset) -> Dataset:
    """Orders the chats so that those of a batch mostly share their first turns. The batches are shuffled."""
    openings = [messages[1]["content"] for messages in chats["messages"]]
    rows = sorted(range(len(chats) - len(chats) % BATCH_SIZE), key=openings.__getitem__)
    batches = [rows[start : start + BATCH_SIZE] for start in range(0, len(rows), BATCH_SIZE)]
    random.Random(0).shuffle(batches)
    return chats.select([row for batch in batches for row in batch])


def train(file: str, out: str, model_name: str) -> None:
    # A CPU with no bfloat16 instructions is several times faster in float32.
    model = AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32)
    for part in (model.model.embed_tokens, *model.model.layers[:FROZEN_LAYERS]):
        part.requires_grad_(False)
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    PrefixTreeTrainer(
        model=model,
        processing_class=tokenizer,
        train_dataset=in_batches_with_one_opening(Dataset.from_json(file)),
        data_collator=pack,
        args=SFTConfig(
            out,
            chat_template_path=str(HERE / "training.jinja"),
            assistant_only_loss=True,
            max_length=None,
            per_device_train_batch_size=BATCH_SIZE,
            train_sampling_strategy="sequential",
            num_train_epochs=1,
            learning_rate=3e-4,
            warmup_steps=5,
            adam_beta2=0.95,
            use_cpu=True,
            bf16=False,
            activation_checkpointing=False,
            save_strategy="no",
            logging_steps=8,
            disable_tqdm=True,
        ),
    ).train()
    model.save_pretrained(out)
    tokenizer.chat_template = (HERE / "serving.jinja").read_text()
    tokenizer.save_pretrained(out)
    print(f"Saved to {out}, after {time.process_time() / 60:.1f} minutes of CPU.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="chat JSONL from voiceenv export")
    parser.add_argument("out", help="the folder for the trained model")
    parser.add_argument("--model", dest="model_name", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    train(**vars(parser.parse_args()))
