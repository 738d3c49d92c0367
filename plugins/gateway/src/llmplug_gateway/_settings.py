"""The table [plugins.gateway] of the config file, and LLMPLUG_GATEWAY_KEY."""

import math
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llmplug import ConfigurationError, RateLimit
from llmplug.plugin import user_file
from llmplug_gateway._protocols import PERMISSIONS
from llmplug_manager import PluginTable

KEY_VARIABLE = "LLMPLUG_GATEWAY_KEY"

PERIODS = {"day": "%Y-%m-%d", "month": "%Y-%m", "total": "total"}
"""How to name the current period, for `time.strftime`."""

_KEY = re.compile(r"[!-~]+")
_KEY_RULE = "must be printable ASCII without spaces, since it is sent in a header."
# Other tools' ways to name a variable, which here would be a key that anyone can guess.
_PLACEHOLDER = re.compile(r"\$\w+|\$\{.*\}|%\w+%|(os\.environ/|env:)\w+")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/\sA-Z*]+", re.ASCII)


@dataclass(slots=True, frozen=True, kw_only=True)
class Caller:
    """Whoever has one key, and what that key may do."""

    name: str
    admin: bool = False
    models: frozenset[str] | None = None
    rate_limit: dict[str, Any] | None = None
    budget: float | None = None
    budget_period: str = "total"

    def may_use(self, model: str) -> bool:
        return self.models is None or model in self.models


@dataclass(slots=True, frozen=True, kw_only=True)
class Settings:
    callers: dict[str, Caller] = field(repr=False)
    """By key."""

    permissions: dict[str, frozenset[str]]
    """By model."""

    origins: frozenset[str]
    max_body_bytes: int
    costs: bool
    log_prompts: bool
    redis: str | None = field(repr=False)
    database: Path | None
    namespace: str


def read_settings(table: PluginTable, served: Collection[str]) -> Settings:
    table.check_keys(
        *("keys", "models", "origins", "max_body_mb", "costs", "log_prompts"),
        *("redis", "namespace", "database"),
    )
    callers = _callers(table.table("keys"), served)
    has_budgets = any(each.budget is not None for each in callers.values())
    costs = table.get("costs", bool)
    if has_budgets and costs is False:
        raise table.mistake("costs", "can't be false while a key has a budget.")
    origins = _texts(table, "origins") or []
    if not all(map(_ORIGIN.fullmatch, origins)):
        raise table.mistake("origins", 'each is like "https://app.example.com", with no path.')
    megabytes = table.get("max_body_mb", int)
    if megabytes is not None and megabytes < 1:
        raise table.mistake("max_body_mb", "must be 1 or more.")
    redis = table.get("redis", str)
    if redis is not None and "database" in table:
        raise table.mistake("database", "can't go with redis, which then holds everything.")
    namespace = table.get("namespace", str)
    if namespace is not None and not re.fullmatch(r"[\w.-]+", namespace):
        raise table.mistake("namespace", "is made of letters, digits, '_', '-' and '.'.")
    return Settings(
        callers=callers,
        permissions=_permissions(table.table("models"), served),
        origins=frozenset(origins),
        max_body_bytes=(megabytes or 32) * 2**20,
        costs=has_budgets or bool(costs),
        log_prompts=bool(table.get("log_prompts", bool)),
        redis=redis,
        database=_database(table),
        namespace=namespace or "default",
    )


def _callers(tables: PluginTable, served: Collection[str]) -> dict[str, Caller]:
    callers: dict[str, Caller] = {}
    if key := os.environ.get(KEY_VARIABLE, "").strip():
        if not _KEY.fullmatch(key):
            raise ConfigurationError(f"{KEY_VARIABLE} {_KEY_RULE}")
        if "default" in tables:
            raise tables.mistake("default", f"is the name of {KEY_VARIABLE}. Choose another.")
        callers[key] = Caller(name="default", admin=True)
    for name in tables:
        if not re.fullmatch(r"\w[\w.@-]*", name):
            raise tables.mistake(name, "a name is made of letters, digits, '_', '-', '.' and '@'.")
        table = tables.table(name)
        table.check_keys("key", "admin", "models", "rate_limit", "budget", "budget_period")
        key = (table.get("key", str) or "").strip()
        if not key:
            raise tables.mistake(name, 'needs key = "..." or key = { env = "NAME" }.')
        if not _KEY.fullmatch(key):
            raise table.mistake("key", _KEY_RULE)
        if _PLACEHOLDER.fullmatch(key):
            raise table.mistake("key", 'to read a variable, write key = { env = "NAME" }.')
        if key in callers:
            raise table.mistake("key", f"is the same as the key {callers[key].name!r}.")
        callers[key] = _caller(name, table, served)
    return callers


def _caller(name: str, table: PluginTable, served: Collection[str]) -> Caller:
    models = _texts(table, "models")
    for model in models or ():
        _check_model(table, "models", model, served)
    budget, period = table.get("budget", float), table.get("budget_period", str)
    if budget is not None and not 0 <= budget < math.inf:
        raise table.mistake("budget", "must be a number of dollars from 0.")
    if period is not None and (budget is None or period not in PERIODS):
        raise table.mistake("budget_period", 'goes with budget, and is "day", "month" or "total".')
    return Caller(
        name=name,
        admin=bool(table.get("admin", bool)),
        models=None if models is None else frozenset(models),
        rate_limit=_rate_limit(table) if "rate_limit" in table else None,
        budget=budget,
        budget_period=period or "total",
    )


def _rate_limit(key: PluginTable) -> dict[str, Any]:
    table = key.table("rate_limit")
    table.check_keys("requests", "tokens", "per")
    limit: dict[str, Any] = {
        name: table.get(name, float if name == "per" else int) for name in table
    }
    try:
        RateLimit(**limit)
    except ConfigurationError:
        raise key.mistake("rate_limit", "needs requests, tokens or both, all above 0.") from None
    return limit


def _permissions(tables: PluginTable, served: Collection[str]) -> dict[str, frozenset[str]]:
    permissions = {}
    for name in tables:
        _check_model(tables, name, name, served)
        table = tables.table(name)
        table.check_keys("allow")
        permissions[name] = frozenset(_texts(table, "allow") or ())
        if permissions[name].difference(PERMISSIONS):
            raise table.mistake("allow", f"takes only {', '.join(sorted(PERMISSIONS))}.")
    return permissions


def _check_model(table: PluginTable, key: str, model: str, served: Collection[str]) -> None:
    # "PROVIDER:MODEL" may be given with -m on one run and not on the next.
    if model not in served and ":" not in model:
        raise table.mistake(key, f"names a model that isn't served. Served: {', '.join(served)}.")


def _texts(table: PluginTable, name: str) -> list[str] | None:
    texts = table.get(name, list)
    if not all(isinstance(each, str) for each in texts or ()):
        raise table.mistake(name, 'must be a list of texts, such as ["a", "b"].')
    return texts


def _database(table: PluginTable) -> Path | None:
    """A relative path would give each working directory a fresh budget."""
    if (given := table.get("database", str)) is not None:
        if not os.path.isabs(given := os.path.expanduser(given)):
            raise table.mistake("database", "must be an absolute path, or begin with ~.")
        return Path(given)
    return user_file("state", "gateway.sqlite")
