"""Prints how much more time and memory llmplug takes for ten times the work, as JSON."""

import json
import statistics
import sys
import time
import tracemalloc

from benchmarks import work
from benchmarks.contenders.ours import Contender
from benchmarks.worker import check
from llmplug import Document

_FEWEST_ROUNDS = 15
_SECONDS_OF_ROUNDS = 10


def history(llm, size):
    messages = work.history(1000 * size)
    return lambda: llm.chat(messages).text, work.answer(len(messages), 0, messages[-1]["content"])


def chunks(llm, size):
    count = 2000 * size
    return lambda: llm.stream(f"text {count}").response.text, "".join(work.pieces(count))


def arguments(llm, size):
    count, tools = 2000 * size, work.tools(1)
    wanted = {"city": "".join(work.pieces(count))}
    return lambda: llm.stream(f"call {count}", tools).response.tool_calls[0].arguments, wanted


def attachment(llm, size):
    data = b"%PDF-1.7\n" + bytes(range(256)) * 4096 * size

    def call():
        return llm.chat([{"role": "user", "content": ["Read", Document(data)]}]).text

    return call, work.answer(1, 0, "Read")


def peak_bytes(call, wanted):
    tracemalloc.start()
    check(call(), wanted)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def cpu_seconds(call, wanted, count):
    began = time.process_time()
    for _ in range(count):
        check(call(), wanted)
    return (time.process_time() - began) / count


def growth(small, large):
    # Both samples of a round take about as long, so a busy moment is as likely to hit either.
    times, end = [], time.monotonic() + _SECONDS_OF_ROUNDS
    while len(times) < _FEWEST_ROUNDS or time.monotonic() < end:
        times.append(cpu_seconds(*large, 1) / cpu_seconds(*small, 10))
    return {"time": statistics.median(times), "memory": peak_bytes(*large) / peak_bytes(*small)}


def main(url, model):
    llm = Contender(url, model).client
    kinds = (history, chunks, arguments, attachment)
    print(json.dumps({kind.__name__: growth(kind(llm, 1), kind(llm, 10)) for kind in kinds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
