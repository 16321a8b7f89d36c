"""The answer to Describe, as JSON."""

import json

from voiceenv.games import REWARD_REASONS
from voiceenv.rpc.conversion import plain
from voiceenv.v1 import env_pb2 as pb
from voiceenv_gateway.documents import JsonObject


def description_document(description: pb.DescribeResponse) -> JsonObject:
    document = plain(description)
    for owner in (document, *document["task_specs"]):
        for action in owner["actions"]:
            action["json_schema"] = json.loads(action["json_schema"])
    for condition in document["dataset"]["conditions"]:
        for distribution in condition["distributions"]:  # Released callers read these as numbers, even where absent.
            distribution["mean"], distribution["std"] = distribution["mean"] or 0.0, distribution["std"] or 0.0
    return document | {"reward_reasons": REWARD_REASONS}
