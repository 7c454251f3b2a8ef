"""The kernel's memory over 180,000 displays and panel requests, beside the same traffic alone."""

import os
import tempfile

from benchmarks.timing import print_table
from tests.panel.client import new_kernel
from tests.panel.test_soak import SETUP, requests, soak

STEP, STEPS = 1500, 6
RESIDENT = "print(psutil.Process().memory_info().rss)"
# As many cells, arrays and messages, with nothing for arrayviz to do.
IDLE_WORK = """
def work(n):
    values = np.random.default_rng(n).normal(size=(30 + n % 37, 70 + n // 37)).astype("f4")
    jax.device_put(values, jax.devices()[n % 8])
    for _ in range(7):
        display(n)
"""


def idle(client, rounds):
    for n in rounds:
        cell = {"code": f"work({n})", "silent": False, "store_history": False}
        client.exchange("execute_request", cell)
        for _ in requests(n):
            client.ask("ping")


def resident_megabytes(run, setup=""):
    with tempfile.TemporaryDirectory() as folder, new_kernel(folder) as client:
        client.run(SETUP + setup)
        client.open()
        for step in range(STEPS):
            run(client, range(step * STEP, (step + 1) * STEP))
            yield f"{int(client.run(RESIDENT)) / 1e6:.1f}"


if __name__ == "__main__":
    os.environ["JAX_NUM_CPU_DEVICES"] = "8"
    rows = [
        ["arrayviz", *resident_megabytes(soak)],
        ["the same traffic alone", *resident_megabytes(idle, IDLE_WORK)],
    ]
    header = ["after", *(f"{20 * STEP * (step + 1):,}" for step in range(STEPS))]
    print_table("Resident memory in MB", header, rows)
