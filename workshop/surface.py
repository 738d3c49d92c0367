"""Describes the public surface of each distribution, one line for each name, hook or flag.

`python -m workshop.surface` rewrites the pinned copies. A released line may only be added to.
"""

import argparse
import ast
import functools
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

import griffe

from workshop import catalog, distributions
from workshop.distributions import Distribution

PINNED = distributions.ROOT / "tests" / "packaging" / "surface"

_PREFIXES = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}

# Only the core makes these.
_NOT_CONSTRUCTED = ("Stream", "AsyncStream", "ReplyBuilder", "PartBuilder", "HTTPResponse")

# What a provider needs before it tells its options: by default, only some model.
_TO_ASK: dict[str, list[dict[str, str]]] = {
    "bedrock": [{"model": "anthropic.claude-sonnet-5-6"}, {"model": "amazon.nova-2-lite-v1:0"}],
    "openai-chat": [{"model": "m"}, {"model": "gpt-5.5", "base_url": "https://api.openai.com/v1"}],
    "vertex": [{"model": model, "project": "p"} for model in ("gemini-3-pro", "claude-opus-4-6")],
}


def public_modules(each: Distribution) -> list[str]:
    names = sorted(path.stem for path in each.source.iterdir() if path.suffix in ("", ".py"))
    return [each.package, *(f"{each.package}.{n}" for n in names if not n.startswith("_"))]


def describe(each: Distribution) -> str:
    lines = [line for module in public_modules(each) for line in _module(_sources()[module])]
    lines += _entry_points(each)
    if each.name == "llmplug":
        lines += _hooks_and_options()
    if each.name == "llmplug-cli":
        lines += _flags()
    return "".join(f"{line}\n" for line in lines)


class _Standard(griffe.Extension):
    """Has griffe take the core's own `dataclass` for the standard one, whose fields it reads."""

    def on_alias_instance(self, *, alias: griffe.Alias, **more: Any) -> None:
        if alias.target_path == "llmplug._dataclass.dataclass":
            alias.target_path = "dataclasses.dataclass"


@functools.cache
def _sources() -> Any:
    found = distributions.find().values()
    paths = [each.source.parent for each in found]
    loader = griffe.GriffeLoader(search_paths=paths, extensions=griffe.load_extensions(_Standard))
    for each in found:
        loader.load(each.package, try_relative_path=False)
    return loader.modules_collection


def _module(module: Any) -> Iterator[str]:
    if module.exports is None:
        raise LookupError(f"{module.path} has no __all__, so every name in it would be public.")
    for name in sorted(map(str, module.exports)):
        member = module[name]
        yield from _member(f"{module.path}.{name}", getattr(member, "final_target", member))


def _member(path: str, member: Any) -> Iterator[str]:
    if member.is_function:
        kind = "async " if "async" in member.labels else ""
        yield f"{kind}{path}({', '.join(_parameters(member))})"
    elif member.is_class:
        bases = [base.name for base in member.mro() if base.name in _exported()]
        yield f"class {path}" + (f" < {', '.join(bases)}" if bases else "")
        for name, inner in sorted(member.all_members.items()):
            inner = getattr(inner, "final_target", inner)
            # What a public base class brings is pinned there.
            own = inner.parent is member or inner.parent.name not in _exported()
            constructor = name == "__init__" and member.name not in _NOT_CONSTRUCTED
            if own and (constructor or not name.startswith("_")):
                yield from _member(f"{path}.{name}", inner)
    else:
        yield path


@functools.cache
def _exported() -> set[str]:
    found = distributions.find().values()
    modules = (_sources()[name] for each in found for name in public_modules(each))
    return {str(name) for module in modules for name in module.exports or ()}


def _parameters(function: Any) -> Iterator[str]:
    kinds = griffe.ParameterKind
    previous = None
    for each in function.parameters:
        if previous is kinds.positional_only and each.kind is not previous:
            yield "/"
        if each.kind is kinds.keyword_only and previous not in (each.kind, kinds.var_positional):
            yield "*"
        if each.kind in _PREFIXES:
            yield _PREFIXES[each.kind] + each.name
        else:
            yield each.name + _default(each.default)
        previous = each.kind


def _default(value: object) -> str:
    """Only a literal is pinned, since the text of an expression may hold private names."""
    if value is None:
        return ""
    try:
        ast.literal_eval(str(value))
    except ValueError:
        return "=..."
    return f"={value}"


def _entry_points(each: Distribution) -> Iterator[str]:
    import llmplug

    project = tomllib.loads((each.folder / "pyproject.toml").read_text("utf-8"))["project"]
    yield from (f"command {name}" for name in project.get("scripts", ()))
    for group, entries in sorted(project.get("entry-points", {}).items()):
        yield from (f"entry point {group}: {name}" for name in sorted(entries))
    for name in sorted(each.providers):
        provider = llmplug.get_global_registry().get_provider(name)
        settings = getattr(provider, "settings", {})
        variables = [*getattr(provider, "api_key_env", ()), *getattr(provider, "base_url_env", ())]
        if isinstance(settings, Mapping):
            variables += filter(None, settings.values())
        yield from (f"{name} setting {key}" for key in sorted(settings))
        yield from (f"{name} variable {key}" for key in variables)
        yield from sorted(set(_own_options(name, provider)))


def _own_options(name: str, provider: type) -> Iterator[str]:
    """Making a client connects to nothing."""
    from llmplug import Client
    from llmplug._operations.chat import Chat
    from llmplug._operations.embed import Embed
    from llmplug._operations.image import GenerateImage
    from llmplug._wire.options import COMMON_OPTIONS
    from llmplug.plugin import HTTPProvider

    http = issubclass(provider, HTTPProvider)
    connection = {"api_key": "k", "base_url": "http://127.0.0.1:9"} if http else {}
    for settings in _TO_ASK.get(name, [{"model": "maker/m"}]):
        model = Client(name, **connection | settings)._chain.first
        kinds = {"option": Chat(), "embed option": Embed(), "image option": GenerateImage()}
        for kind, operation in kinds.items():
            keys = model.options_of(operation) or ()
            yield from (f"{name} {kind} {key}" for key in keys if key not in COMMON_OPTIONS)


def _hooks_and_options() -> Iterator[str]:
    from llmplug._wire.options import COMMON_OPTIONS

    for name, hook in _sources()["llmplug._contracts.hooks"].functions.items():
        if not hook.is_alias:
            yield from _member(f"hook {name}", hook)
    yield from (f"option {name}" for name in sorted(COMMON_OPTIONS))
    yield "option output_retries"
    yield "embed option batch_size"
    yield "variable LLMPLUG_TRANSPORT"


def _flags() -> Iterator[str]:
    from llmplug_cli import _commands, _discovery, _dispatch

    def of(parser: argparse.ArgumentParser) -> Iterator[str]:
        for action in parser._actions:
            if isinstance(action.choices, dict):
                for command in action.choices.values():
                    yield from of(command)
            else:
                name = ", ".join(action.option_strings) or action.dest.upper()
                values = 1 if action.nargs is None else action.nargs
                yield f"{parser.prog} {name} (values: {values})"

    # The overview also lists the commands of whatever plugins are installed here.
    yield from (line for line in of(_dispatch.overview()) if line.startswith("llmplug -"))
    for name in _commands.SUMMARIES:
        yield from of(_dispatch.load(_discovery.find(name))[0])
    yield "entry-point group llmplug.commands"
    for name, parameters in _discovery.FUNCTIONS.items():
        yield f"a command's {name}({', '.join(parameters)})"


if __name__ == "__main__":
    catalog.write()
    PINNED.mkdir(exist_ok=True)
    for found in distributions.find().values():
        (PINNED / f"{found.name}.txt").write_text(describe(found), "utf-8")
