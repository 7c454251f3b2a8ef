"""For tests that mark the line to blame with a comment that names the operation."""

import linecache

import arrayviz as av


def blame(function, *args, **kwargs):
    culprit = av.first_nan(function, *args, **kwargs)
    marked = linecache.getline(culprit.span.file, culprit.line).partition("# ")[2].strip()
    assert marked == culprit.primitive, culprit
    assert culprit.reason in repr(culprit)
    return culprit


class Cases(dict):
    """`@cases(index=(1,))` registers a function with what its culprit should have."""

    def __call__(self, **expected):
        def register(function):
            self[function.__name__] = function, expected
            return function

        return register

    def check(self, name, *args, wrap=lambda function: function):
        function, expected = self[name]
        culprit = blame(wrap(function), *args)
        assert {key: getattr(culprit, key) for key in expected} == expected
