"""The cards of `av.compare`."""

from arrayviz.comparison.records import Comparison, TreeComparison
from arrayviz.render.comparison.card import pair_card
from arrayviz.render.comparison.tree import tree_card
from arrayviz.render.display import view

view.register(Comparison, pair_card)
view.register(TreeComparison, tree_card)
