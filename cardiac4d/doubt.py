"""A warning that knows which numbers it is about, so that it can stand beside them."""

from collections.abc import Iterable


class Doubt(str):
    """One sentence for the user. It goes wherever a warning does.

    structures: the keys in `STRUCTURES` whose numbers it puts in doubt.
    """

    structures: frozenset[str]

    def __new__(cls, sentence: str, structures: Iterable[str] = ("lv", "myo", "rv")) -> "Doubt":
        doubt = super().__new__(cls, sentence)
        doubt.structures = frozenset(structures)
        return doubt
