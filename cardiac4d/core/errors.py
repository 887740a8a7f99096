"""The error and the warning that users are meant to see."""

from collections.abc import Iterable

from cardiac4d.core.structures import VENTRICULAR


class Refusal(Exception):
    """The work cannot be done. The message is one sentence that names the cause and the remedy."""


class Doubt(str):
    """One sentence for the user. It goes wherever a warning does.

    structures: the keys in `STRUCTURES` whose numbers it puts in doubt.
    """

    structures: frozenset[str]

    def __new__(cls, sentence: str, structures: Iterable[str] = VENTRICULAR) -> "Doubt":
        doubt = super().__new__(cls, sentence)
        doubt.structures = frozenset(structures)
        return doubt
