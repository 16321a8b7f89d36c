import pytest

from tests.contract import drivers
from tests.gateway.callers import HttpDriver, McpDriver, SocketDriver, case_gateway, gateway  # noqa: F401

# Name -> a function of `request.getfixturevalue` that makes the driver.
DRIVERS = {
    "in-process": lambda fixture: drivers.Blocking(data=fixture("data")),
    "client": lambda fixture: drivers.Blocking(target=fixture("services").env),
    "async-client": lambda fixture: drivers.Async(fixture("services").env),
    "unary": lambda fixture: drivers.Unary(fixture("services").env),
    "play": lambda fixture: drivers.Play(fixture("services").env),
    "http": lambda fixture: HttpDriver(fixture("gateway")),
    "websocket": lambda fixture: SocketDriver(fixture("gateway")),
    "client-through-gateway": lambda fixture: drivers.Blocking(target=fixture("gateway").url),
}


@pytest.fixture(params=[*DRIVERS, "mcp"])
def case_driver(request):
    """The same ways of playing, and MCP, on a dataset that also has a case set."""

    def fixture(name):
        return request.getfixturevalue(f"case_{name}")

    made = McpDriver(fixture("gateway")) if request.param == "mcp" else DRIVERS[request.param](fixture)
    yield made
    made.close()


@pytest.fixture(params=DRIVERS)
def driver(request):
    made = DRIVERS[request.param](request.getfixturevalue)
    yield made
    made.close()
