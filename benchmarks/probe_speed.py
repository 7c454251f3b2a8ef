"""What av.probe adds to a pass of distilgpt2, which this downloads: in torch, and ported to JAX.

python -m benchmarks.probe_speed [TOKENS ...]
"""

import sys
import time
from functools import partial

import jax
import jax.numpy as jnp
import torch
import torchlens
from transformers import AutoModelForCausalLM

import arrayviz as av
from arrayviz.render.display import as_html
from benchmarks.timing import duration, medians, print_table

HEADS, BLOCKS, ROUNDS = 12, 6, 5


def layer_norm(p, name, x):
    centred = x - x.mean(-1, keepdims=True)
    normal = centred / jnp.sqrt(jnp.square(centred).mean(-1, keepdims=True) + 1e-5)
    return normal * p[f"{name}.weight"] + p[f"{name}.bias"]


def dense(p, name, x):
    return x @ p[f"{name}.weight"] + p[f"{name}.bias"]


def block(p, name, x):
    qkv = dense(p, f"{name}.attn.c_attn", layer_norm(p, f"{name}.ln_1", x))
    q, k, v = qkv.reshape(len(x), 3, HEADS, -1).swapaxes(0, 1)
    scores = jnp.einsum("qhd,khd->hqk", q, k) / q.shape[-1] ** 0.5
    weights = jax.nn.softmax(jnp.where(jnp.tri(len(x), dtype=bool), scores, -jnp.inf))
    heads = jnp.einsum("hqk,khd->qhd", weights, v).reshape(x.shape)
    x = x + dense(p, f"{name}.attn.c_proj", heads)
    hidden = jax.nn.gelu(dense(p, f"{name}.mlp.c_fc", layer_norm(p, f"{name}.ln_2", x)))
    return x + dense(p, f"{name}.mlp.c_proj", hidden)


@jax.jit
def gpt2(p, ids):
    x = p["wte.weight"][ids] + p["wpe.weight"][: len(ids)]
    for number in range(BLOCKS):
        x = block(p, f"h.{number}", x)
    return layer_norm(p, "ln_f", x) @ p["wte.weight"].T


def probed(function, *args):
    """With the display, as a user gets it."""
    return as_html(av.probe(function, *args))


def torch_row(model, ids):
    contenders = {"plain": model, "probe": partial(probed, model)}
    contenders["torchlens"] = partial(torchlens.trace, model)
    with torch.no_grad():
        times = medians(contenders, rounds=ROUNDS, fresh=lambda: ids[None])
    plain, ours, theirs = times.values()
    ratios = f"{ours / plain:.2f}x", f"{theirs / ours:.1f}x"
    return [len(ids), *map(duration, times.values()), *ratios]


def jax_row(weights, ids):
    def plain():
        return gpt2(weights, ids).block_until_ready()

    contenders, first = {"plain": plain, "probe": partial(probed, gpt2, weights, ids)}, []
    for function in contenders.values():
        start = time.perf_counter()
        function()
        first.append(time.perf_counter() - start)
    jitted, ours = medians(contenders, rounds=ROUNDS).values()
    return [len(ids), *map(duration, (*first, jitted, ours)), f"{ours / jitted:.2f}x"]


def main(lengths):
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    generator = torch.Generator().manual_seed(0)
    texts = [torch.randint(50_000, (length,), generator=generator) for length in lengths]
    print_table(
        "distilgpt2 in torch",
        ["tokens", "plain", "av.probe", "torchlens", "over plain", "lead on torchlens"],
        (torch_row(model, ids) for ids in texts),
    )
    state = model.transformer.state_dict()
    weights = {name: jnp.asarray(each.numpy()) for name, each in state.items()}
    print_table(
        "distilgpt2 in JAX",
        ["tokens", "first call", "first probe", "jitted", "av.probe", "over jitted"],
        (jax_row(weights, jnp.asarray(ids.numpy())) for ids in texts),
    )


if __name__ == "__main__":
    main([int(length) for length in sys.argv[1:]] or [32, 128, 512])
