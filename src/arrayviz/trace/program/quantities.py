from typing import Any

import jax


def with_jax_quantities(tree: Any) -> Any:
    return tree


def leaves_with_units(tree: Any) -> list[tuple[str, Any, str | None]]:
    return [(jax.tree_util.keystr(p), l, None) for p, l in jax.tree.leaves_with_path(tree)]
