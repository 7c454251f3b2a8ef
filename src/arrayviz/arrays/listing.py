"""The arrays of a whole namespace."""

from collections.abc import Mapping
from dataclasses import replace

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.inspection import tree_of
from arrayviz.arrays.summaries import Depth
from arrayviz.arrays.trees import Tree
from arrayviz.arrays.walk import Walk, walk


def largest_first(namespace: Mapping[str, object], depth: Depth) -> Tree:
    # One walk each, so that a huge variable cannot hide those after it.
    walks = [walk(value, name) for name, value in namespace.items()]
    found = [(path, obj) for each in walks for path, obj in each.found if is_array(obj)]
    tree = tree_of(
        "namespace", Walk(found, len(found), all(each.complete for each in walks)), depth
    )
    leaves = sorted(tree.leaves, key=lambda leaf: -leaf.summary.nbytes if leaf.summary else 0)
    return replace(tree, leaves=tuple(leaves))
