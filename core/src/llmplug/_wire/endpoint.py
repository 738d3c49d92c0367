"""A provider's URL, key and settings."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any
from urllib.parse import urlencode, urlsplit

from llmplug._dataclass import dataclass
from llmplug.errors import ConfigurationError

_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(slots=True, frozen=True, kw_only=True)
class Endpoint:
    """A provider's final settings, after environment variables and defaults have been applied.

    A dialect or a codec has it as `self.endpoint`.
    """

    provider: str
    """The provider's name."""

    model: str
    """The model's id."""

    base_url: str = field(repr=False)
    """The server's URL. Use `url` to add a path to it."""

    api_key: str | None = field(default=None, repr=False)
    """The API key, or None if there is none."""

    official: bool = True
    """Whether `base_url` has the same host as the provider's default URL."""

    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The values of the settings that `HTTPProvider.settings` declares. Unset ones are absent."""

    maker: str = ""
    """The company that made the model, for a provider that serves several. Set it in
    `make_dialect`, so that one maker's signatures are never sent to another's models."""

    @property
    def origin(self) -> str:
        """The `origin` of parts from this endpoint. Their signatures are sent nowhere else."""
        name = f"{self.provider}/{self.maker}" if self.maker else self.provider
        return name if self.official else f"{name}@{host_of(self.base_url)}"

    def url(self, path: str, **query: str | int | None) -> str:
        """Return `base_url` with a path and query parameters added. A None value is left out.

        Any query in `base_url` is kept. `path` isn't escaped, so quote any user text in it first.
        """
        if not query and "?" not in self.base_url:
            return self.base_url.rstrip("/") + path
        base, _, own_query = self.base_url.partition("?")
        if query:
            added = urlencode({name: value for name, value in query.items() if value is not None})
            own_query = "&".join(filter(None, (own_query, added)))
        return base.rstrip("/") + path + (f"?{own_query}" if own_query else "")


def host_of(url: str) -> str:
    """Return a URL's host, with its port unless that is the scheme's own."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in _DEFAULT_PORTS or not url.isprintable() or "#" in url:
        # The URL may hold a password, so it isn't repeated.
        raise ConfigurationError(
            "base_url must look like https://host[:port][/path].", setting="base_url"
        )
    host = f"[{host}]" if ":" in host else host
    return host if port in (None, _DEFAULT_PORTS[parts.scheme]) else f"{host}:{port}"
