"""An array over two real JAX processes, shown by only one of them."""

import json
import socket
import subprocess
import sys

import pytest

pytest.importorskip("jax")

PROGRAM = """
import json, os, sys
import jax, numpy as np
import arrayviz as av

address, rank = sys.argv[1], int(sys.argv[2])
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
# With no collectives there is no socket to open for them, and no way to run one.
jax.config.update("jax_cpu_collectives_implementation", None)
jax.distributed.initialize(
    address, 2, rank, coordinator_bind_address=address, cluster_detection_method="deactivate"
)
values = np.arange(64, dtype="float32").reshape(8, 8)
mesh = jax.sharding.Mesh(jax.devices(), ("x",))
spread = lambda spec: jax.make_array_from_callback(
    values.shape, jax.NamedSharding(mesh, spec), lambda index: values[index]
)
split, copied = spread(jax.P("x")), spread(jax.P())
if rank == 1:
    summary = av.inspect(split)
    facts = [summary.placement.partial, summary.stats.count, summary.stats.min, summary.stats.max]
    tree = av.inspect([split, copied])
    facts += [tree["[1]"].stats.count, sum(tree.bytes_by_device.values())]
    print(json.dumps([facts, repr(summary), repr(tree), len(summary._repr_html_())]), flush=True)
sys.stdin.read()
"""


def test_one_process_shows_its_own_shards(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", PROGRAM, address, "0"], **pipes) as idle,
        subprocess.Popen([sys.executable, "-c", PROGRAM, address, "1"], **pipes) as looking,
    ):
        try:
            facts, card, table, _ = json.loads(looking.stdout.readline())
        finally:
            idle.kill()
            looking.kill()
    assert facts == [True, 32, 32, 63, 64, 2 * (64 + 256)]
    for said in ("partial: local shards only", "[0:2, :] process 0 ", "process 1 (this one)", "--"):
        assert said in card
    assert "(partial)" in table
