"""Runs in a contender's own environment: for each line that names a measure, prints a figure."""

import asyncio
import gc
import importlib
import sys
import time

from benchmarks import work

CHUNKS = 2000
PACED_CHUNKS = 100
AT_ONCE = 1000
_SAMPLE_SECONDS = 0.1


def check(got, wanted):
    if got != wanted:
        raise SystemExit(f"Wrong answer: {got!r:.200} in place of {wanted!r:.200}")


def cpu_seconds(call, wanted, seconds=_SAMPLE_SECONDS):
    """The CPU time of one call, over as many as fit in a sample."""
    check(call(), wanted)
    count, began = 0, time.process_time()
    while (spent := time.process_time() - began) < seconds or not count:
        check(call(), wanted)
        count += 1
    return spent / count


class Measures:
    def __init__(self, contender):
        self.contender = contender
        self.runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def _chat(self, messages, tools):
        prepared = self.contender.prepare(messages, tools)
        wanted = work.answer(len(messages), len(tools), messages[-1]["content"])
        return cpu_seconds(lambda: self.contender.chat(prepared), wanted) * 1e6

    def short(self):
        return self._chat(work.asking("Hello"), [])

    def long(self):
        return self._chat(work.history(100), work.tools(20))

    def chunk(self):
        return self._stream("text", CHUNKS)

    def paced(self):
        return self._stream("paced", PACED_CHUNKS)

    def _stream(self, kind, count):
        contender = self.contender
        prepared = contender.prepare(work.asking(f"{kind} {count}"), [])

        async def aread():
            return [text async for text in contender.astream(prepared)]

        def read():
            native = hasattr(contender, "stream")
            return "".join(contender.stream(prepared) if native else self.runner.run(aread()))

        # A paced stream uses little CPU time in a long while, so one is enough.
        seconds = _SAMPLE_SECONDS if kind == "text" else 0
        return cpu_seconds(read, "".join(work.pieces(count)), seconds) / count * 1e6

    def at_once(self):
        """Run once in a process, so that every contender has to open its connections."""
        contender = self.contender
        prompts = [f"wait {number}" for number in range(AT_ONCE)]
        prepared = [contender.prepare(work.asking(prompt), []) for prompt in prompts]

        async def all_at_once():
            await contender.achat(contender.prepare(work.asking("Hello"), []))
            began = time.perf_counter()
            texts = await asyncio.gather(*map(contender.achat, prepared))
            return time.perf_counter() - began, texts

        seconds, texts = self.runner.run(all_at_once())
        check(texts, [work.answer(1, 0, prompt) for prompt in prompts])
        return seconds


def main(module, *arguments):
    kind = importlib.import_module(f"benchmarks.contenders.{module}").Contender
    measures = Measures(kind(*arguments))
    for line in sys.stdin:
        gc.collect()
        print("figure", getattr(measures, line.strip())(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
