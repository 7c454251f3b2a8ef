"""The card of an array, and the table of a container."""

from functools import partial

from arrayviz.arrays.records import Summary
from arrayviz.arrays.trees import Tree
from arrayviz.render.arrays.card import card
from arrayviz.render.arrays.tree import tree_card
from arrayviz.render.display import view

view.register(Summary, card)
view.register(Tree, partial(tree_card, card=card))
