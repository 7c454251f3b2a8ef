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

    return chain


def jaxpr_row(equations, rounds):
    def ours(f):
        return shown(explain_expression("f(x)", {"f": f, "x": X}))

    times = medians(
        {
            "tracing": lambda f: jax.make_jaxpr(f)(X),
            "printed": lambda f: str(jax.make_jaxpr(f)(X)),
            "ours": ours,
        },
        rounds=rounds,
        fresh=lambda: program_of_length(equations),
    )
    added = times["ours"] - times["tracing"]
    html = ours(program_of_length(equations)).encode()
    return [
        f"{equations:,}",
        duration(times["tracing"]),
        duration(times["printed"] - times["tracing"]),
        f"{duration(added)} ({added / times['tracing']:.0%})",
        f"{len(html) / 1000:.0f} kB",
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
        "%jaxpr, as HTML and text",
        ["equations", "tracing", "JAX's own printing adds", "%jaxpr adds", "HTML"],
        [jaxpr_row(1_000, rounds=15), jaxpr_row(50_000, rounds=3)],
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
