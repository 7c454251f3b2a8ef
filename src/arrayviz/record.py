"""The base of everything that arrayviz shows."""


class Record:
    """Frozen facts about an object. Subclasses are `@dataclass(frozen=True, repr=False)`.

    Records know nothing of rendering: `arrayviz/__init__.py` gives them their display.
    """

    __slots__ = ()
