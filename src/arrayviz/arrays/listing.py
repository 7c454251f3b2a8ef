"""The arrays of a whole namespace."""

from collections.abc import Mapping
from dataclasses import replace

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.plain import bad_numbers
from arrayviz.arrays.summaries import Depth
from arrayviz.arrays.tabulation import tree_of
from arrayviz.arrays.trees import Tree
from arrayviz.arrays.walk import Walk, walk


def largest_first(namespace: Mapping[str, object], depth: Depth) -> Tree:
    """If values are read, what holds a NumPy scalar that is NaN or inf is listed too."""
    # One walk each, so that a huge variable cannot hide those after it.
    walks = [walk(value, name) for name, value in namespace.items()]
    found = [
        (path, obj)
        for each in walks
        for path, obj in each.found
        if is_array(obj) or (depth > Depth.LAYOUT and bad_numbers(obj, path, numpy_only=True))
    ]
    cut_short = [each.visits for each in walks if not each.complete]
    walked = Walk(found, len(found), not cut_short, visits=min(cut_short, default=0))
    tree = tree_of("namespace", walked, depth)
    leaves = sorted(tree.leaves, key=lambda leaf: -leaf.summary.nbytes if leaf.summary else 0)
    return replace(tree, leaves=tuple(leaves))
