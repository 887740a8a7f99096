"""The one error that users are meant to see."""


class Refusal(Exception):
    """The work cannot be done. The message is one sentence that names the cause and the remedy."""
