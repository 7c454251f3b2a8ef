"""A long day's work leaves the kernel's memory flat."""

import json

from tests.panel.client import new_kernel

SETUP = """%load_ext arrayviz
import functools, gc, json, sys, weakref
import astropy.units as u, jax, numpy as np, psutil
import arrayviz as av

_made = weakref.WeakValueDictionary()

def work(n):
    # No shape comes twice.
    values = np.random.default_rng(n).normal(size=(30 + n % 37, 70 + n // 37)).astype("f4")
    _made[n] = values
    x = jax.device_put(values, jax.devices()[n % 8])
    q = av.Quantity(values, "km")
    tree = {"x": x, f"layer{n}": [values.T, q]}
    globals().update(values=values, x=x, q=q, tree=tree)
    display(x, q, values.astype("int16"), values * u.Jy, tree)
    display(av.promotion(f"values * {n}.5", globals()))
    display(get_ipython().run_line_magic("units", f"{n}.5 miles/hour to m/s"))

def measure():
    resident = psutil.Process().memory_info().rss
    # Bounded caches take longer than this test to fill, and would hide a small leak.
    jax.clear_caches()
    get_ipython().kernel.session.digest_history.clear()
    cached = type(functools.cache(len))
    for function in [each for each in gc.get_objects() if type(each) is cached]:
        if function.cache_info().maxsize:
            function.cache_clear()
    gc.collect()
    counts = {"resident": resident, "blocks": sys.getallocatedblocks()}
    print(json.dumps(counts | {"jax arrays": len(jax.live_arrays()), "numpy arrays": len(_made)}))
"""
# A new kernel's heap grows by about 3 MB in its first 150 rounds, and then ever less.
WARM_UP, ROUNDS = 150, 250


def requests(n):
    view = {"path": ["q"]}
    return [
        ("variables", {}),
        ("children", {"path": ["tree"], "limit": 9}),
        ("badges", {"paths": [["x"]], "watch": ["x"]}),
        ("card", {"path": ["x"]}),
        ("frame", {"path": ["x"], "cut": f"{n % 20}:", "unit": ""}),
        ("frame", view | {"unit": "m", "windows": [[[0, 20, 1]] * 2]}),
        ("frame", view | {"path": ["x"], "unit": "", "windows": [[[n % 9, 20, 1]] * 2]}),
        ("find", view | {"what": "maximum", "after": None}),
        ("devices", {"start": False}),
        ("memory", {}),
        ("compute", {"expression": f"(x, {n})[0]", "device": f"cpu:{n % 7}"}),
        ("calculate", {"text": f"y = max(q) + {n} m", "steps": True}),
        ("names", {"text": f"{n} val", "cursor": 9}),
    ]


def soak(client, rounds):
    """Gives the number of displays and requests."""
    done = 0
    for n in rounds:
        # IPython's history would keep each output.
        cell = {"code": f"work({n})", "silent": False, "store_history": False}
        shown = client.exchange("execute_request", cell)
        done += sum("text/html" in each["content"].get("data", {}) for each in shown)
        for kind, params in requests(n):
            reply = client.ask(kind, **params)
            assert isinstance(reply, dict), reply
            assert not (reply.get("error") or reply.get("failed")), reply
            done += 1
    return done


def test_memory_stays_flat(tmp_path):
    with new_kernel(tmp_path) as client:
        client.run(SETUP)
        client.open()
        soak(client, range(WARM_UP))
        before = json.loads(client.run("measure()"))
        done = soak(client, range(WARM_UP, WARM_UP + ROUNDS))
        after = json.loads(client.run("measure()"))
    growth = {name: after[name] - before[name] for name in after}
    print(f"{done} displays and requests: {before} grew by {growth}")
    assert done == 5000
    assert (growth["jax arrays"], growth["numpy arrays"]) == (0, 0)
    assert growth["resident"] < 1000 * done
    # The source of each new cell and expression is kept, for tracebacks.
    assert growth["blocks"] < 1.5 * done
