"""The answer to Describe, as JSON."""

import json

from voiceenv.classic.rewards import EXPLANATIONS
from voiceenv.observation import plain
from voiceenv.v1 import env_pb2 as pb
from voiceenv_gateway.documents import JsonObject


def description_document(description: pb.DescribeResponse) -> JsonObject:
    document = plain(description)
    for action in document["actions"]:
        action["json_schema"] = json.loads(action["json_schema"])
    return document | {"reward_reasons": EXPLANATIONS}
