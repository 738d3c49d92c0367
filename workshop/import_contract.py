"""Checks who imports what: `python -m workshop.import_contract`.

import-linter wants every package named, so its configuration is made from the folders that exist.
"""

import configparser
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from importlinter.cli import lint_imports

from workshop.distributions import Distribution, find

Contract = dict[str, str]

# Each imports only those below it. A module of the core that is in no layer breaks the contract.
LAYERS = (
    *("plugin", "_clients", "_workflows", "_operations", "_calls", "_backends", "_transport"),
    *("_registry | _policy", "_wire", "_schema", "_runtime", "_contracts", "errors : _data"),
    "_dataclass",
)


def contracts(found: dict[str, Distribution]) -> Iterator[Contract]:
    yield {
        "name": "The core is layered",
        "type": "layers",
        "containers": "llmplug",
        "layers": "\n".join(LAYERS),
        "exhaustive": "true",
    }
    packages = [each.package for each in found.values()]
    yield {
        **_forbid("Only the transport imports httpx", packages, ["httpx", "httpcore"]),
        "ignored_imports": "llmplug._transport.* -> httpx",
    }
    core, *plugins = found.values()
    yield _forbid("The core imports no plugin", [core.package], [p.package for p in plugins])
    for plugin in plugins:
        closed: list[str] = []
        for other in found.values():
            if other is not plugin:
                declared = other.name in plugin.may_use
                closed += _private_modules(other) if declared else [other.package]
        name = f"{plugin.name} imports only public modules of what it declares"
        yield _forbid(name, [plugin.package], closed)


def _forbid(name: str, sources: list[str], forbidden: list[str]) -> Contract:
    return {
        "name": name,
        "type": "forbidden",
        "source_modules": "\n".join(sources),
        "forbidden_modules": "\n".join(forbidden),
        "allow_indirect_imports": "true",
    }


def _private_modules(distribution: Distribution) -> list[str]:
    """The outermost ones: forbidding a package forbids what is in it."""
    modules = []
    for path in distribution.source.rglob("_*"):
        *parents, name = path.relative_to(distribution.source.parent).with_suffix("").parts
        is_module = path.suffix == ".py" or (path / "__init__.py").exists()
        if is_module and name != "__init__" and not any(p.startswith("_") for p in parents):
            modules.append(".".join([*parents, name]))
    return sorted(modules)


def main() -> int:
    found = find()
    sys.path[:0] = [str(each.source.parent) for each in found.values()]
    config = configparser.ConfigParser()
    config["importlinter"] = {
        "root_packages": "\n".join(each.package for each in found.values()),
        "include_external_packages": "true",
    }
    for number, contract in enumerate(contracts(found)):
        config[f"importlinter:contract:{number}"] = contract
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "contract.ini")
        with path.open("w") as file:
            config.write(file)
        return lint_imports(str(path), no_cache=True, no_logo=True)


if __name__ == "__main__":
    sys.exit(main())
