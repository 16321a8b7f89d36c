"""voiceenv serve, up and health."""

import os
import signal
import sys
from typing import Annotated

import typer
from typer import Option

from voiceenv.errors import SetupError, UnavailableError
from voiceenv.limits import ENV_PORT, GATEWAY_PORT, GRADER_PORT
from voiceenv_cli.gateway import serve_gateway
from voiceenv_cli.server_options import (
    LOOPBACK,
    Data,
    Host,
    Level,
    LogLevel,
    MetricsPort,
    Port,
    TlsCa,
    TlsCert,
    TlsKey,
    Token,
    Workers,
)
from voiceenv_cli.stack import Stack


def serve_grader(
    port: Port = GRADER_PORT,
    host: Host = LOOPBACK,
    workers: Workers = None,
    token: Token = "",
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    metrics_port: MetricsPort = None,
    log_level: Level = LogLevel.info,
) -> None:
    """Run the grader. It needs no dataset and no env service."""
    from grader_service import server
    from voiceenv.rpc.serving.server import ServerSettings

    settings = ServerSettings(port, host, workers, token.strip(), tls_cert, tls_key, metrics_port, log_level.value)
    server.serve_grader(settings)


def serve_env(
    port: Port = ENV_PORT,
    host: Host = LOOPBACK,
    data: Data = None,
    grader: Annotated[str, Option(help="The grader's HOST:PORT.")] = f"{LOOPBACK}:{GRADER_PORT}",
    workers: Workers = None,
    token: Token = "",
    grader_token: Annotated[
        str | None, Option(envvar="VOICEENV_GRADER_TOKEN", help="The grader's token, if it is not --token.")
    ] = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    tls_ca: TlsCa = None,
    metrics_port: MetricsPort = None,
    log_level: Level = LogLevel.info,
) -> None:
    """Run the env service. It is ready once it has a dataset and a grader."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # It is never used, and would start a thread for each core.
    from env_service import server
    from voiceenv.rpc.endpoints import Endpoint
    from voiceenv.rpc.serving.server import ServerSettings

    settings = ServerSettings(port, host, workers, token.strip(), tls_cert, tls_key, metrics_port, log_level.value)
    server.serve_env(settings, data, Endpoint(grader, (grader_token or token).strip(), tls_ca))


def up(
    port: Annotated[int, Option(min=0, max=65535, help="The dashboard's port. 0 takes a free one.")] = GATEWAY_PORT,
    env_port: Port = ENV_PORT,
    grader_port: Port = GRADER_PORT,
    host: Host = LOOPBACK,
    data: Data = None,
    workers: Workers = None,
) -> None:
    """Run both services and the dashboard, until Ctrl-C."""
    from voiceenv.dataset.reading import open_dataset

    if os.environ.get("VOICEENV_TLS_CERT"):
        raise SetupError("VOICEENV_TLS_CERT is set, but up serves no TLS; unset it, or use voiceenv serve")
    open_dataset(data)
    quiet = ["--log-level", "warning"]
    shared = ["--host", host, *quiet, *(["--workers", str(workers)] if workers else [])]
    with Stack() as stack:
        for number in (signal.SIGTERM, signal.SIGINT):  # For a server, these are the usual end.
            signal.signal(number, lambda *_: sys.exit(0))
        grader = _reachable(stack.start("grader", "--port", grader_port, *shared))
        env = _reachable(
            stack.start("env", "--port", env_port, "--grader", grader, *shared, *(["--data", data] if data else []))
        )
        gateway = _reachable(stack.start("gateway", "--port", port, "--host", host, "--target", env, *quiet))
        print(f"grader     {grader}\nenv        {env}\ndashboard  http://{gateway}", flush=True)
        stack.wait()


def _reachable(address: str) -> str:
    return address.replace("0.0.0.0:", f"{LOOPBACK}:").replace("[::]:", "[::1]:")


def health(
    target: Annotated[str, typer.Argument(help="A service's HOST:PORT.")] = f"{LOOPBACK}:{ENV_PORT}",
    tls_ca: TlsCa = None,
) -> None:
    """Exit with 0 if a gRPC service is ready."""
    from grpc_health.v1.health_pb2 import HealthCheckResponse

    from voiceenv.rpc.channels import GrpcTransport
    from voiceenv.rpc.endpoints import Endpoint

    reply = GrpcTransport(Endpoint(target, ca_file=tls_ca), "grpc.health.v1.Health").call("Check", b"", timeout=3)
    if HealthCheckResponse.FromString(reply).status != HealthCheckResponse.SERVING:
        raise UnavailableError(f"{target} is up but not ready; its log says what it waits for")
    print("SERVING")


def register(app: typer.Typer) -> None:
    serve = typer.Typer(help="Run one service.")
    serve.command("env")(serve_env)
    serve.command("grader")(serve_grader)
    serve.command("gateway")(serve_gateway)
    app.command()(up)
    app.add_typer(serve, name="serve")
    app.command()(health)
