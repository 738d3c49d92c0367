"""Who is measured. Each library has an environment of its own, as its users would."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
OURS = ("core", "plugins/openai", "plugins/anthropic", "plugins/gemini")

# By the name of the distribution whose version is reported.
ENVIRONMENTS = {
    "llmplug": [str(ROOT / folder) for folder in OURS],
    "pyreqwest": [str(ROOT / folder) for folder in (*OURS, "plugins/reqwest")],
    "httpx": ["httpx", "sniffio"],
    "openai": ["openai"],
    "anthropic": ["anthropic"],
    "google-genai": ["google-genai"],
    "litellm": ["litellm"],
    "pydantic-ai-slim": ["pydantic-ai-slim[openai]"],
    "any-llm-sdk": ["any-llm-sdk[openai]"],
}
_DISTRIBUTIONS = {"litellm-proxy": "litellm"}


class Entry(NamedTuple):
    protocol: str
    label: str
    environment: str
    module: str
    arguments: tuple = ()


def _ours(protocol, model):
    return Entry(protocol, "llmplug", "llmplug", "ours", (model,))


CHAT = "Chat Completions"
ON_REQWEST = "llmplug on reqwest"
ENTRIES = (
    _ours(CHAT, "openai-chat:gpt-4.1"),
    Entry(CHAT, ON_REQWEST, "pyreqwest", "ours", ("openai-chat:gpt-4.1", "reqwest")),
    Entry(CHAT, "bare httpx", "httpx", "bare"),
    Entry(CHAT, "openai SDK", "openai", "openai_chat"),
    Entry(CHAT, "any-llm", "any-llm-sdk", "anyllm"),
    Entry(CHAT, "pydantic-ai", "pydantic-ai-slim", "pydanticai"),
    Entry(CHAT, "litellm", "litellm", "lite_llm"),
    _ours("Responses", "openai:gpt-4.1"),
    Entry("Responses", "openai SDK", "openai", "openai_responses"),
    _ours("Anthropic", "anthropic:claude-haiku-4-5"),
    Entry("Anthropic", "anthropic SDK", "anthropic", "anthropic_sdk"),
    _ours("Gemini", "gemini:gemini-2.5-flash"),
    Entry("Gemini", "google-genai", "google-genai", "gemini_sdk"),
)
CLOSE = ENTRIES[:3]
"""llmplug on each transport, and bare httpx."""


def install(folder, environments):
    """Make or update these environments, and return the version of each library."""
    versions = {}
    for name, requirements in environments.items():
        own = folder / name / "bin" / "python"
        if not own.exists():
            subprocess.run(["uv", "venv", "-q", "-p", sys.executable, folder / name], check=True)
        # uv would otherwise keep a wheel of ours that it built from older source.
        ours = str(ROOT / "core") in requirements
        fresh = ["--reinstall", "--no-cache"] if ours else []
        command = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", own, *fresh]
        subprocess.run([*command, *requirements], check=True)
        distribution = _DISTRIBUTIONS.get(name, name)
        ask = f"from importlib.metadata import version; print(version({distribution!r}))"
        versions[name] = subprocess.check_output([own, "-c", ask], text=True).strip()
    return versions
