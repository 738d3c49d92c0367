"""Finds providers, extensions and transports, which are installed as entry points."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import pluggy

from llmplug._contracts import hooks
from llmplug._contracts.provider import LLMProviderInterface
from llmplug._contracts.service import LLMService
from llmplug._contracts.transport import Transport
from llmplug._data.spelling import suggestion
from llmplug.errors import ConfigurationError

if TYPE_CHECKING:
    from importlib_metadata import EntryPoint

T = TypeVar("T")
KeySource = Callable[[str, str | None, bool, bool], str | None]


class LLMProviderRegistry:
    """Finds provider classes by name. A plugin is imported only when its provider is first used.

    Clients use the instance that `get_global_registry()` returns.
    """

    def __init__(self) -> None:
        self._registered: dict[str, type[Any]] = {}
        self._loaded: dict[str, type[Any]] = {}
        self._key_source: KeySource | None = None

    @classmethod
    def get_global_registry(cls) -> LLMProviderRegistry:
        """Return the registry that clients use."""
        return _GLOBAL

    def register_provider(self, name: str, provider_class: type[Any]) -> None:
        """Register a provider class in this process, replacing any other of that name."""
        if not isinstance(name, str) or not name or ":" in name:
            raise ConfigurationError(f"A provider's name is text without a colon, not {name!r}.")
        try:
            self._registered[name] = _checked(provider_class)
        except TypeError as problem:
            raise ConfigurationError(f"Can't register {name!r}: {problem}.") from None

    def set_key_source(self, source: KeySource | None) -> None:
        """Set a function that supplies API keys, such as from a keyring. None removes it.

        When a client is made, `source(provider, base_url, official, required)` is called for each
        "PROVIDER:MODEL" that has no key in its settings or the environment. It returns a key or
        None. `base_url` is the URL that the key would be sent to, and `official` says whether that
        is the vendor's own. `required` says whether the client will raise without a key.
        """
        self._key_source = source

    def list_providers(self) -> list[str]:
        """Return the sorted names of all providers, without importing any plugin."""
        return sorted({*self._registered, *self._entry_points})

    def get_distributions(self, name: str) -> dict[str, str]:
        """Return the installed packages that offer this provider, as `{package: version}`."""
        return _distributions(self._entry_points.get(name, []))

    def get_provider(self, name: str) -> type[Any]:
        """Return a provider's class. Raises ConfigurationError if it is unknown or won't load."""
        if name in self._registered:
            return self._registered[name]
        if name not in self._loaded:
            entries = self._entry_points.get(name, [])
            self._loaded[name] = _load(
                "provider", name, entries, self.list_providers, _provider_from
            )
        return self._loaded[name]

    @functools.cached_property
    def _entry_points(self) -> dict[str, list[EntryPoint]]:
        return _scan("llmplug.providers")


def load_extension(name: str, /, **settings: Any) -> object:
    """Load an installed extension by name, and return an object to pass in `extensions=`.

    If the extension is a class, `settings` go to its constructor.

    Raises:
        ConfigurationError: It isn't installed, or it can't be built with these settings.
    """

    def build(entry: EntryPoint) -> object:
        loaded = entry.load()
        if isinstance(loaded, type):
            return loaded(**settings)
        if settings:
            raise TypeError("it takes no settings")
        return loaded

    installed = _scan("llmplug.extensions")
    return _load("extension", name, installed.get(name, []), lambda: sorted(installed), build)


@functools.cache
def load_transport(name: str) -> type[Transport]:
    def checked(entry: EntryPoint) -> type[Transport]:
        loaded = entry.load()
        if not (isinstance(loaded, type) and issubclass(loaded, Transport)):
            raise TypeError(f"{entry.value} is not a subclass of llmplug.plugin.Transport")
        return loaded

    installed = _scan("llmplug.transports")
    entries = installed.get(name, [])
    return _load("transport", name, entries, lambda: sorted({"httpx", *installed}), checked)


def checked_hooks(plugin: object, label: str, wanted: Collection[str]) -> pluggy.HookRelay:
    """Check a plugin's hooks against the hookspecs. It must have one of those wanted."""
    # A manager for each plugin, so that one with a bad hook can't spoil another's check.
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(plugin, label)
    specified = [name for name in vars(hooks) if name.startswith("llmplug_")]
    for name in sorted(vars(manager.hook).keys() - specified):
        raise LookupError(f"unknown hook {name!r} in {label}.{suggestion(name, specified)}")
    if not any(getattr(manager.hook, name).get_hookimpls() for name in wanted):
        near = [n for n in dir(plugin) if n.startswith("llmplug_") and callable(getattr(plugin, n))]
        raise LookupError(
            f"{label} has no {'(), '.join(wanted)}() marked @llmplug.hookimpl"
            + (f" (unmarked: {', '.join(near)})" if near else "")
        )
    return manager.hook


def _scan(group: str) -> dict[str, list[EntryPoint]]:
    import importlib_metadata

    found: dict[str, list[EntryPoint]] = {}
    # `entry_points()` would import zipfile, to open the python3.zip that is listed but never there.
    path = [each for each in sys.path if os.path.exists(each or ".")]
    packages: dict[str, Any] = {}
    for package in importlib_metadata.distributions(path=path):
        # One that is installed twice is imported from the first place. `name` is slow to read.
        packages.setdefault(getattr(package, "_normalized_name", None) or package.name, package)
    for package in packages.values():
        for entry in package.entry_points.select(group=group):
            found.setdefault(entry.name, []).append(entry)
    return found


def _distributions(entries: list[EntryPoint]) -> dict[str, str]:
    return {entry.dist.name: entry.dist.version for entry in entries if entry.dist}


def _load(
    kind: str,
    name: str,
    entries: list[EntryPoint],
    installed: Callable[[], list[str]],
    load: Callable[[EntryPoint], T],
) -> T:
    def owners() -> str:
        return " and ".join(sorted(map(" ".join, _distributions(entries).items())))

    if not entries:
        names = installed()
        raise ConfigurationError(
            f"Unknown {kind} {name!r}.{suggestion(name, names)} "
            f"Installed: {', '.join(names) or 'none'}. "
            f"Each {kind} is a separate distribution, in plugins/ of the llmplug repository.",
            missing=(kind, name),
        )
    subject = f"{kind.capitalize()} {name!r}"
    if len(entries) > 1:
        raise ConfigurationError(f"{subject} is claimed by {owners()}. Uninstall all but one.")
    try:
        return load(entries[0])
    except (Exception, SystemExit) as error:
        raise ConfigurationError(
            f"{subject} from {owners()} failed to load: {type(error).__name__}: {error}"
        ) from error


def _provider_from(entry: EntryPoint) -> type[Any]:
    for offered in checked_hooks(
        entry.load(), entry.value, ["llmplug_providers"]
    ).llmplug_providers():
        if not isinstance(offered, Mapping):
            raise TypeError("llmplug_providers() must return a dict of provider classes by name")
        if entry.name in offered:
            return _checked(offered[entry.name])
    raise LookupError(f"llmplug_providers() in {entry.value} does not return {entry.name!r}")


def _checked(provider_class: object) -> type[Any]:
    contracts = (LLMProviderInterface, LLMService)
    if not (isinstance(provider_class, type) and issubclass(provider_class, contracts)):
        raise TypeError(
            f"{provider_class!r} is not a subclass of LLMProviderInterface or LLMService"
        )
    return provider_class


_GLOBAL = LLMProviderRegistry()


def get_global_registry() -> LLMProviderRegistry:
    """Return the registry that clients use."""
    return _GLOBAL


def register_provider(name: str, provider_class: type[Any]) -> None:
    """Make a provider class available to clients as "name:model"."""
    _GLOBAL.register_provider(name, provider_class)


def list_providers() -> list[str]:
    """Return the name of every installed or registered provider, without importing any."""
    return _GLOBAL.list_providers()
