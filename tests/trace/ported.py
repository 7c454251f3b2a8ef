"""A GPT-2 block in JAX, with mistakes that can be switched on."""

import jax
import jax.numpy as jnp


def layer_norm(x, scale, shift, epsilon):
    mean = jnp.mean(x, -1, keepdims=True)
    var = jnp.var(x, -1, keepdims=True)
    return (x - mean) / jnp.sqrt(var + epsilon) * scale + shift


def block(p, x, epsilon=1e-5, approximate=True, transposed=False):
    h = layer_norm(x, p["ln_1.weight"], p["ln_1.bias"], epsilon)
    qkv = h @ p["qkv.weight"].T + p["qkv.bias"]
    q, k, v = qkv.reshape(5, 3, 2, 4).swapaxes(0, 1)
    scores = jnp.einsum("qhd,khd->hqk", q, k) / 2
    weights = jax.nn.softmax(jnp.where(jnp.tri(5, dtype=bool), scores, -1e9))
    heads = jnp.einsum("hqk,khd->qhd", weights, v).reshape(x.shape)
    attended = heads @ (p["out.weight"] if transposed else p["out.weight"].T) + p["out.bias"]
    x = x + attended
    h = layer_norm(x, p["ln_2.weight"], p["ln_2.bias"], epsilon)
    h = h @ p["mlp.0.weight"].T + p["mlp.0.bias"]
    h = jax.nn.gelu(h, approximate)
    return x + h @ p["mlp.2.weight"].T + p["mlp.2.bias"]
