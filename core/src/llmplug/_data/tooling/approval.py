"""What an `approve` function may answer, besides True and False."""

from llmplug._dataclass import dataclass


@dataclass(slots=True, frozen=True)
class Deny:
    """Return this from `approve` to deny a tool call and tell the model why. It is falsy."""

    reason: str = ""
    """The explanation that the model is sent."""

    def __bool__(self) -> bool:
        return False


@dataclass(slots=True, frozen=True)
class Defer:
    """Return this from `approve` to decide on a tool call later. It is falsy.

    The reply's other calls run, and then `run` returns with this one in `result.pending`. To
    resume, in any process::

        llm.run(result.messages, tools, decisions={result.pending[0].id: True})
    """

    def __bool__(self) -> bool:
        return False
