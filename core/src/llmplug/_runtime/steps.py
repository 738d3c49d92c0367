"""Lets a call's logic be written once and run either blocking or async.

The logic is a generator. It yields a `Step` for each piece of I/O, and is sent the result or
thrown the exception. It yields a list to hand events to the caller. The drivers here are the
only code that knows which way a call is being run. For example:

    def greet():
        name = yield Step(read_name, read_name_async)
        yield [f"Hello, {name}"]
        return name

    run(greet())  # or: await arun(greet())
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")


class Step:
    """One piece of I/O, in both its forms."""

    __slots__ = ("arun", "run")

    def __init__(self, run: Callable[[], Any], arun: Callable[[], Awaitable[Any]]) -> None:
        self.run = run
        self.arun = arun


Steps: TypeAlias = Generator[Step | list[Any], Any, T]


class Abandoned(BaseException):
    """Thrown into a call whose reader has left. Unlike GeneratorExit, it allows clean-up I/O."""


def closing(steps: Steps[T], close: Step) -> Steps[T]:
    """Run `close` after the steps, however they end."""
    try:
        result = yield from steps
    except GeneratorExit:
        raise
    except BaseException:
        yield close
        raise
    yield close
    return result


def relay(steps: Steps[T], change: Callable[[Any], Any]) -> Steps[T]:
    """Yield `change(step)` for each step or list of events. What it raises goes to the steps."""
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            step = resume(value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        try:
            resume, value = steps.send, (yield change(step))
        except BaseException as error:
            resume, value = steps.throw, error


def iterate(steps: Steps[T], results: list[T]) -> Generator[Any, None, None]:
    """Run the steps, blocking. Yield their events, and append their result to `results`."""
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            step = resume(value)
        except StopIteration as stop:
            results.append(stop.value)
            return
        except Abandoned:
            return
        resume, value = steps.send, None
        try:
            if type(step) is list:
                yield from step
            else:
                value = step.run()
        except BaseException as error:
            resume, value = steps.throw, Abandoned() if type(error) is GeneratorExit else error


async def aiterate(steps: Steps[T], results: list[T]) -> AsyncGenerator[Any, None]:
    """The same as `iterate`, on the running event loop."""
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            step = resume(value)
        except StopIteration as stop:
            results.append(stop.value)
            return
        except Abandoned:
            return
        resume, value = steps.send, None
        try:
            if type(step) is list:
                for event in step:
                    yield event
            else:
                value = await step.arun()
        except BaseException as error:
            resume, value = steps.throw, Abandoned() if type(error) is GeneratorExit else error


def run(steps: Steps[T]) -> T:
    """The same as `iterate`, but it returns the result and drops the events."""
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            step = resume(value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        try:
            resume, value = steps.send, None if isinstance(step, list) else step.run()
        except BaseException as error:
            resume, value = steps.throw, error


async def arun(steps: Steps[T]) -> T:
    results: list[T] = []
    async for _ in aiterate(steps, results):
        pass
    return results[0]
