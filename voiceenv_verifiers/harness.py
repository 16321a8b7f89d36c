"""The default harness. It runs no program, so a rollout needs no sandbox and no process of its own."""

import ssl
from functools import cache

import httpx
import verifiers.v1 as vf
from verifiers.v1.dialects.chat import message_to_wire

_tls_context = cache(ssl.create_default_context)  # A client would otherwise load the certificates for every turn.


class ChatHarness(vf.Harness[vf.HarnessConfig]):
    """Asks the model for one reply, with the task's tools on offer. The env then answers its calls."""

    APPENDS_SYSTEM_PROMPT = SUPPORTS_RESUME = True
    EXECUTES_CODE = NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace,
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: vf.TaskData,
    ) -> vf.ProgramResult:
        system, conversation = self.resolve_prompt(data)
        messages = [{"role": "system", "content": system}, *map(message_to_wire, conversation)]
        request = {"model": ctx.model, "messages": messages, "tools": data.tools}
        # The endpoint is verifiers' own proxy, which records the reply and applies the run's sampling and time limits.
        async with httpx.AsyncClient(timeout=None, trust_env=False, verify=_tls_context()) as client:
            headers = {"Authorization": f"Bearer {secret}"}
            response = await client.post(f"{endpoint}/chat/completions", json=request, headers=headers)
        return vf.ProgramResult(int(response.is_error), "", response.text if response.is_error else "")
