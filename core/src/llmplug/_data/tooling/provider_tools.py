"""Tools that the provider runs itself, while it answers."""

from collections.abc import Iterable

from llmplug._data.tools import ToolDef
from llmplug._dataclass import dataclass


class ProviderTool(ToolDef):
    """The base of such tools. A dialect lists those that it has by `name`."""


@dataclass(init=False)
class WebSearch(ProviderTool):
    """A tool that lets the model search the web. The provider runs it.

    Pass it among the tools, as in `llm.chat("What is new?", [WebSearch()])`. The sources are in
    `reply.citations`. If the provider can't enforce a list of domains, the call raises.

    Args:
        allowed_domains: Search only these sites, as in ["example.com"].
        blocked_domains: Never use these sites.
        max_uses: Maximum searches for one reply. If the provider has no such limit, it is left out
            and listed in `reply.adjustments`.
    """

    allowed_domains: list[str] | None
    blocked_domains: list[str] | None
    max_uses: int | None

    def __init__(
        self,
        *,
        allowed_domains: Iterable[str] | None = None,
        blocked_domains: Iterable[str] | None = None,
        max_uses: int | None = None,
    ) -> None:
        super().__init__("web_search", "Search the web.")
        if max_uses is not None and (type(max_uses) is not int or max_uses < 1):
            raise ValueError(f"max_uses must be a whole number from 1, not {max_uses!r}")
        self.allowed_domains = _domains("allowed_domains", allowed_domains)
        self.blocked_domains = _domains("blocked_domains", blocked_domains)
        if self.allowed_domains == []:
            raise ValueError("allowed_domains is empty, so nothing could be searched")
        self.max_uses = max_uses


@dataclass(init=False)
class CodeExecution(ProviderTool):
    """A tool that lets the model run code in the provider's sandbox. Pass it among the tools."""

    def __init__(self) -> None:
        super().__init__("code_execution", "Run code.")


def _domains(name: str, given: Iterable[str] | None) -> list[str] | None:
    if given is None:
        return None
    domains = list(given)
    if isinstance(given, str) or not all(isinstance(each, str) and each for each in domains):
        raise TypeError(f"{name} must be a list of str, as in ['example.com']")
    return domains
