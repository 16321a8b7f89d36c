"""Runs a Ray cluster of two nodes on loopback, prints its two addresses, and stops it when standard input closes."""

import socket
import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

# Even with the dashboard and usage statistics off, that process starts and asks cloud metadata hosts where it runs.
assert hasattr(Node, "start_api_server")
Node.start_api_server = lambda *arguments, **options: None

node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "include_log_monitor": False}
with socket.create_server(("127.0.0.1", 0)) as free:
    client_port = free.getsockname()[1]
head = {**node, "include_dashboard": False, "no_monitor": True, "ray_client_server_port": client_port}
cluster = Cluster(initialize_head=True, head_node_args=head)
try:
    cluster.add_node(**node)
    print(cluster.address, f"ray://127.0.0.1:{client_port}", flush=True)
    sys.stdin.read()
finally:
    cluster.shutdown()
