"""Who may call, and how much the gateway keeps."""

import asyncio
import json
import socket
import time

import pytest
import uvicorn
from starlette.responses import Response
from websockets.exceptions import ConnectionClosed, InvalidStatus

from agent_client import VoiceAuthenticityEnv
from tests.gateway.callers import exchange
from tests.plays import T, act
from tests.processes import eventually
from voiceenv import SetupError
from voiceenv_gateway import connections, security

PLAYING = [
    *(("POST", path) for path in ("/reset", "/step", "/mcp", "/rpc/Play", "/rpc/Describe", "/rpc/GetAudio")),
    *(("GET", path) for path in ("/state", "/audio", "/describe", "/web/agent/actions", "/web/agent/results")),
]


def test_with_a_token_every_route_that_plays_needs_it(own_gateway, spawn, services, data):
    env = spawn("env", "--data", data, "--grader", services.grader, "--token", "sesame").ready()
    gateway = own_gateway(target=env.address, env={"VOICEENV_TOKEN": "sesame"})
    for headers in ({}, {"Authorization": "Bearer sésame"}, {"Authorization": "sesame"}):
        assert {gateway.send(method, path, **headers).status for method, path in PLAYING} == {401}
        with pytest.raises(InvalidStatus, match="401"), gateway.socket(additional_headers=headers):
            pass
    assert {gateway.get(path).status for path in ("/", "/web/main.js", "/health", "/schema", "/openapi.json")} == {200}
    with pytest.raises(SetupError, match="needs a token"):
        VoiceAuthenticityEnv(target=gateway.url).reset()
    assert VoiceAuthenticityEnv(target=gateway.url, token="sesame").reset().step_number == 0
    with gateway.socket(additional_headers={"Authorization": "Bearer sesame"}) as connection:
        assert exchange(connection, "reset")["type"] == "observation"
    assert "sesame" not in gateway.service.log()

    tokenless = own_gateway(target=env.address)
    refusal = tokenless.post("/reset", Authorization="Bearer sesame")
    assert refusal.status == 502 and "the gateway's token" in refusal.json["error"]["message"]
    assert tokenless.get("/health").json["env"] == "not_ready"


def test_another_sites_page_is_refused(gateway):
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1", "Sec_Fetch_Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example", "Sec_Fetch_Site": "same-origin"},
    ):
        response = gateway.post("/reset", **headers)
        assert response.status == 403 and "--allow-origin" in response.json["error"]["message"]
    with pytest.raises(InvalidStatus, match="403"), gateway.socket(origin="https://other.example"):
        pass
    assert gateway.post("/reset", Origin=gateway.url).status == 200
    assert gateway.post("/reset", Origin="https://proxy.example", Sec_Fetch_Site="same-origin").status == 200


def test_an_allowed_site_may_call_frame_and_proxy_the_gateway(own_gateway):
    site = "https://lab.example"
    gateway = own_gateway(env={"VOICEENV_ALLOW_ORIGIN": f"http://localhost:3000, {site}/"})
    asking = {"Access_Control_Request_Method": "POST", "Access_Control_Request_Headers": "authorization"}
    for response in (gateway.send("OPTIONS", "/step", Origin=site, **asking), gateway.post("/reset", Origin=site)):
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (200, site)
    policy = gateway.get("/", Host="lab.example").headers["Content-Security-Policy"]
    assert policy.endswith(f"frame-ancestors 'self' https://huggingface.co http://localhost:3000 {site}")
    assert gateway.post("/reset", Origin="https://other.example").status == 403


def test_a_full_gateway_refuses_new_sessions_and_keeps_the_old(own_gateway):
    gateway = own_gateway("--max-sessions", 2)
    session = gateway.rpc("initialize").headers["Mcp-Session-Id"]
    with gateway.socket() as first:
        exchange(first, "reset")
        with gateway.socket() as second:
            assert json.loads(second.recv(60))["data"]["code"] == "CAPACITY_REACHED"
        assert "--max-sessions" in gateway.rpc("initialize").json["error"]["message"]
        assert exchange(first, "step", act(T))["type"] == "observation"
        assert gateway.rpc("ping", Mcp_Session_Id=session).status == gateway.post("/reset").status == 200
    eventually(lambda: "result" in gateway.rpc("initialize").json)


def test_silent_sessions_expire(own_gateway):
    gateway = own_gateway("--session-seconds", 1)
    session = gateway.rpc("initialize").headers["Mcp-Session-Id"]
    started = time.monotonic()
    with gateway.socket() as connection, pytest.raises(ConnectionClosed, match="idle for 1 s"):
        connection.recv(60)
    assert time.monotonic() - started > 0.9
    assert gateway.rpc("ping", Mcp_Session_Id=session).status == 404


@pytest.mark.parametrize("sent", [b"", b"POST / HTT", b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{"])
def test_a_connection_that_stalls_is_dropped(monkeypatch, sent):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.1)

    async def read_for_ever(scope, receive, send):
        while (await receive())["type"] != "http.disconnect":
            pass

    async def stall(listener):
        config = uvicorn.Config(read_for_ever, http=connections.TimedConnection, lifespan="off", log_config=None)
        serving = asyncio.create_task((server := uvicorn.Server(config)).serve([listener]))
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(sent)
        try:
            return await asyncio.wait_for(reader.read(), 30)
        finally:
            writer.close()
            server.should_exit = True
            await serving

    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert asyncio.run(stall(listener)) == b""


def test_large_bodies_share_a_budget_that_ordinary_steps_are_exempt_from(monkeypatch):
    monkeypatch.setattr(security, "MAX_HELD_BYTES", 150_000)

    async def hold_body(scope, receive, send):
        await receive()
        await asyncio.sleep(0.01)
        await Response()(scope, receive, send)

    guarded = security.SecurityMiddleware(hold_body, "", [], False, [])

    async def status(size):
        inbox, outbox = asyncio.Queue(), asyncio.Queue()
        inbox.put_nowait({"type": "http.request", "body": bytes(size)})
        await guarded({"type": "http", "path": "/step", "headers": []}, inbox.get, outbox.put)
        return outbox.get_nowait()["status"]

    async def at_once(*sizes):
        return await asyncio.gather(*map(status, sizes))

    for _ in range(2):  # The budget comes back.
        assert asyncio.run(at_once(149_000, 100_000, 20_000)) == [200, 429, 200]
