import pytest
from serving import Server


@pytest.fixture
def serve(tmp_path_factory):
    """Starts a server, given the text of its `[server]` table and any flags."""
    servers = []

    def start(settings, *flags):
        servers.append(Server(tmp_path_factory.mktemp("serve"), "[server]\n" + settings, flags))
        servers[-1].await_address()
        return servers[-1]

    yield start
    for server in servers:
        server.process.kill()
        server.process.wait()
