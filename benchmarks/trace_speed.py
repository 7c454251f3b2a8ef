"""What `%jaxpr` and `%promote` add to the work that they explain."""

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.trace.program import explain_expression
from arrayviz.trace.promotion import answer
from benchmarks.timing import duration, medians, print_table

X = jnp.ones(8)


def shown(record):
    """A notebook asks for both forms."""
    repr(record)
    return record._repr_html_()


def program_of_length(equations):
    """A new function each time, so that JAX's cache does not help."""

    def chain(x):
        for _ in range(equations // 2):
            x = jnp.sin(x)
            x = x * 1.5
        return x

    return {"f": chain, "x": X}


def transformer(layers, scanned=False):
    """The gradient of a new function each time, with its arguments."""

    def norm(x):
        return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)

    def block(x, w):
        h = norm(x)
        scores = (h @ w["q"]) @ (h @ w["k"]).T / 8
        x = x + jax.nn.softmax(scores) @ (h @ w["v"])
        return x + jax.nn.gelu(norm(x) @ w["up"]) @ w["down"], None

    def loss(weights, x):
        if scanned:
            return jax.lax.scan(block, x, weights)[0].sum()
        for w in weights:
            x, _ = block(x, w)
        return x.sum()

    array = jax.ShapeDtypeStruct((layers, 64, 64) if scanned else (64, 64), "float32")
    w = dict.fromkeys(["q", "k", "v", "up", "down"], array)
    x = jax.ShapeDtypeStruct((32, 64), "float32")
    return {"f": jax.grad(loss), "w": w if scanned else [w] * layers, "x": x}


def jaxpr_row(name, fresh, rounds):
    """`fresh` makes a namespace with the function `f` first, and then its arguments."""

    def traced(names):
        function, *arguments = names.values()
        return jax.make_jaxpr(function)(*arguments)

    def explained(names):
        return explain_expression(f"f({', '.join(list(names)[1:])})", names)

    times = medians(
        {
            "tracing": traced,
            "printed": lambda names: str(traced(names)),
            "ours": lambda names: shown(explained(names)),
        },
        rounds=rounds,
        fresh=fresh,
    )
    program = explained(fresh())
    return [
        name,
        f"{len(program.equations):,}",
        duration(times["tracing"]),
        f"{times['printed'] / times['tracing']:.2f}x",
        f"{times['ours'] / times['tracing']:.2f}x",
        f"{len(shown(program).encode()) / 1000:.0f} kB",
    ]


def layer(a, b):
    return jnp.tanh(a * np.sqrt(2) + b).sum()


def promote_row(library, expression):
    names = {"a": library.ones(100, "float16"), "b": library.ones(100, "int8"), "layer": layer}
    code = compile(expression, "<expression>", "eval")
    times = medians(
        {
            "alone": lambda: jax.block_until_ready(eval(code, dict(names))),
            "ours": lambda: shown(answer(expression, names)),
        },
        calls=20,
    )
    added = times["ours"] - times["alone"]
    return [f"`{expression}`", library.__name__, duration(times["alone"]), duration(added)]


def main():
    print_table(
        "%jaxpr on unsharded inputs, as HTML and text, against tracing alone (target: 1.5x)",
        ["program", "equations", "tracing", "with JAX's own printing", "%jaxpr", "HTML"],
        [
            jaxpr_row("a chain", lambda: program_of_length(10), rounds=31),
            jaxpr_row("a chain", lambda: program_of_length(1_000), rounds=15),
            jaxpr_row("a chain", lambda: program_of_length(50_000), rounds=3),
            jaxpr_row("gradient of 12 blocks", lambda: transformer(12), rounds=7),
            jaxpr_row("gradient of 24 scanned", lambda: transformer(24, scanned=True), rounds=15),
        ],
    )
    print_table(
        "%promote on 100 elements, as HTML and text",
        ["expression", "library", "alone", "%promote adds"],
        [
            promote_row(np, "a * 0.5 + b"),
            promote_row(jnp, "a * 0.5 + b"),
            promote_row(jnp, "((b + 1000) * a - b / 3).sum() > a.max()"),
            promote_row(jnp, "layer(a, b)"),
        ],
    )


if __name__ == "__main__":
    main()
