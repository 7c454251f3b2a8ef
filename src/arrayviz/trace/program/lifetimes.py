"""When each value of a program is made and last used, and what is alive at the peak of memory."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from arrayviz.trace.program.control import LOOPS, Run, carried, only_hands_on, runs_of
from arrayviz.trace.program.equations import Body, Equation, Value

# When the arguments are made. A moment is otherwise the position of a step.
BEFORE = -1


class Alive(NamedTuple):
    """A value that takes `nbytes`. An argument or a constant has no `maker`."""

    value: Value
    nbytes: int
    maker: Equation | None


class Peak(NamedTuple):
    """The most memory that the program needs if each equation runs as it is written.

    It is reached during the equation `at`. `values` has the largest first.
    """

    nbytes: int
    at: Equation | None
    values: tuple[Alive, ...]


class Lifetimes:
    """The lists are indexed by the numbers of values.

    A value that only passes into or out of a body shares the buffer of the value behind it.
    """

    def __init__(self, body: Body, values: Sequence[Value]) -> None:
        self._values = values
        # The equations in the order in which they first run.
        self.steps: list[Equation] = []
        # The step that computed each value. Calls and loops only hand values on.
        self.sources = [BEFORE] * len(values)
        self._buffers = list(range(len(values)))
        self._made = [BEFORE] * len(values)
        self._last_used = [BEFORE] * len(values)
        self._visit(body)
        self._keep(body.outputs)

    def peak(self, sizes: Sequence[int]) -> Peak:
        """The caller holds the arguments throughout. `sizes` has each value's bytes."""
        end = len(self.steps)
        owners = [n for n, buffer in enumerate(self._buffers) if n == buffer and sizes[n]]
        changes = [0] * (end + 1)
        made, last_used = self._made, self._last_used
        for number in owners:
            if made[number] != BEFORE:
                changes[made[number]] += sizes[number]
                changes[last_used[number] + 1] -= sizes[number]
        totals = list(accumulate(changes))
        moment = totals.index(max(totals))
        alive = [
            Alive(self._values[n], sizes[n], self._maker(n))
            for n in owners
            if made[n] == BEFORE or made[n] <= moment <= last_used[n]
        ]
        alive.sort(key=lambda each: -each.nbytes)
        at = self.steps[moment] if self.steps else None
        return Peak(sum(each.nbytes for each in alive), at, tuple(alive))

    def _maker(self, number: int) -> Equation | None:
        """For a loop's result, it is the equation in the body if there is one."""
        step = max(self._made[number], self.sources[number])
        return None if step == BEFORE else self.steps[step]

    def _visit(self, body: Body) -> None:
        buffers, made, last_used = self._buffers, self._made, self._last_used
        for equation in body.equations:
            runs = runs_of(equation) if equation.bodies else ()
            for each in equation.bodies:
                if not any(run.body is each for run in runs):
                    self._ignore(each)
            if runs and equation.primitive not in LOOPS:
                for run in runs:
                    self._enter(run)
                self._share(equation.outputs, runs[-1].body.outputs)
                continue
            now = len(self.steps)
            self.steps.append(equation)
            for value in equation.inputs:
                last_used[buffers[value.number]] = now
            for value in equation.outputs:
                made[value.number] = last_used[value.number] = self.sources[value.number] = now
            if runs:
                self._loop(equation, runs)
            elif only_hands_on(equation):
                self._share(equation.outputs, equation.inputs)

    def _loop(self, loop: Equation, runs: Sequence[Run]) -> None:
        """A loop's results are there from its start: they hold the carry and the stacked slices."""
        carry = carried(loop)
        for run in runs:
            self._share(run.body.inputs, run.operands)
            # A `while` has the carry last in both of its bodies.
            position = slice(-len(loop.outputs), None) if loop.primitive == "while" else carry
            for inner, result in zip(run.body.inputs[position], loop.outputs, strict=False):
                self._buffers[inner.number] = result.number
            self._visit(run.body)
            self._keep(run.body.outputs)
        self._keep([*loop.inputs[: carry.start], *loop.inputs[carry.stop :], *loop.outputs])
        for result, inner in zip(loop.outputs, runs[-1].body.outputs, strict=True):
            self.sources[result.number] = self.sources[inner.number]

    def _enter(self, run: Run) -> None:
        self._share(run.body.inputs, run.operands)
        self._visit(run.body)
        self._keep(run.body.outputs)

    def _share(self, values: Sequence[Value], behind: Sequence[Value]) -> None:
        for value, other in zip(values, behind, strict=True):
            self._buffers[value.number] = self._buffers[other.number]
            self.sources[value.number] = self.sources[other.number]

    def _keep(self, values: Sequence[Value]) -> None:
        for value in values:
            self._last_used[self._buffers[value.number]] = len(self.steps) - 1

    def _ignore(self, body: Body) -> None:
        """What is in a body that does not run as a program has no buffer."""
        for value in body.inputs:
            self._buffers[value.number] = 0
        for equation in body.equations:
            for value in equation.outputs:
                self._buffers[value.number] = 0
            for each in equation.bodies:
                self._ignore(each)
