"""Takes each measure in rounds. A round visits every contender once, while the others are idle."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import work
from benchmarks.field import CLOSE, ENTRIES
from benchmarks.worker import check

ROUNDS = {"start": 21, "short": 7, "long": 7, "chunk": 3, "paced": 1, "at_once": 3}
# The rounds of each CPU measure are repeated in this many processes, since a process can be a few
# percent faster or slower than another for its whole life.
PROCESSES = 3
# Each is followed by this many more for the contenders whose figures are close.
MORE_WHEN_CLOSE = 5
MORE_PLUGINS = 50

_TESTS = str(Path(__file__).parents[1])

# No key, proxy or other setting of the developer's reaches a contender.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "PYTHONPATH": _TESTS,
    # Without this, importing litellm fetches a file of prices.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOG": "ERROR",
}


def _start(python, module, *arguments, **environment):
    return subprocess.Popen(
        [python, "-m", f"benchmarks.{module}", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=ENVIRONMENT | environment,
    )


@contextlib.contextmanager
def serving():
    with _start(sys.executable, "server") as server:
        yield server.stdout.readline().strip()


class Bench:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url

    def _python(self, entry):
        return self.folder / entry.environment / "bin" / "python"

    def _run(self, entry, module, **environment):
        arguments = (entry.module, self.url, *entry.arguments)
        return _start(self._python(entry), module, *arguments, **environment)

    def first_reply(self, entry, **environment):
        began = time.perf_counter()
        with self._run(entry, "first_reply", **environment) as process:
            result = json.loads(process.stdout.readline())
            result["start"] = time.perf_counter() - began
        check(result["text"], work.answer(1, 0, "Hello"))
        return result

    def compare(self):
        """Return each round's figure for each measure, by entry."""
        samples = {entry: {name: [] for name in (*ROUNDS, "mb")} for entry in ENTRIES}
        for entry in ENTRIES:
            self.first_reply(entry)
        for entry in _rounds("start", ENTRIES):
            result = self.first_reply(entry)
            for name in ("start", "mb"):
                samples[entry][name].append(result[name])
        for _ in range(PROCESSES):
            self._measure_cpu(ENTRIES, samples)
            for _ in range(MORE_WHEN_CLOSE):
                self._measure_cpu(CLOSE, samples)
        for entry in _rounds("at_once", ENTRIES):
            with self._run(entry, "worker") as worker:
                samples[entry]["at_once"].append(_ask(worker, "at_once"))
        return samples

    def _measure_cpu(self, entries, samples):
        with contextlib.ExitStack() as stack:
            workers = {entry: stack.enter_context(self._run(entry, "worker")) for entry in entries}
            for name in ("short", "long", "chunk", "paced"):
                for entry in entries:
                    _ask(workers[entry], name)
                for entry in _rounds(name, entries):
                    samples[entry][name].append(_ask(workers[entry], name))

    def scaling(self, entry):
        with _start(self._python(entry), "scaling", self.url, *entry.arguments) as process:
            return json.load(process.stdout)

    def plugins_imported(self, entry):
        """Install many more providers and extensions, and count those that a call imports."""
        with tempfile.TemporaryDirectory() as site:
            for number in range(MORE_PLUGINS):
                name = f"other_plugin_{number}"
                info = Path(site, f"{name}-1.0.dist-info")
                info.mkdir()
                Path(site, f"{name}.py").touch()
                (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
                groups = (f"[llmplug.{group}]\n{name} = {name}\n" for group in _GROUPS)
                (info / "entry_points.txt").write_text("".join(groups))
            result = self.first_reply(entry, PYTHONPATH=os.pathsep.join([_TESTS, site]))
        return sum(module.startswith("other_plugin_") for module in result["modules"])


_GROUPS = ("providers", "extensions")


def _rounds(name, entries):
    print(f"Measuring: {name}", file=sys.stderr)
    for number in range(ROUNDS[name]):
        yield from entries[:: -1 if number % 2 else 1]


def _ask(worker, name):
    print(name, file=worker.stdin, flush=True)
    for line in worker.stdout:
        if line.startswith("figure "):
            return float(line.split()[1])
    raise SystemExit(f"{worker.args} failed at the measure {name!r}.")
