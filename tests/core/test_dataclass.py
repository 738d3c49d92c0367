"""The core's dataclasses make three of their methods late, and nobody can tell."""

import dataclasses
import pprint

import pytest

from llmplug._dataclass import dataclass


def define(decorator, **settings):
    @decorator(**settings)
    class Point:
        x: object
        hidden: int = dataclasses.field(default=0, repr=False)
        ignored: int = dataclasses.field(default=0, compare=False)

    class Child(Point):
        pass

    return Point, Child


def behaviour(point, child):
    def is_hashed_by_value():
        try:
            return len({point(1), point(1, ignored=2), point(1, hidden=2)})
        except TypeError:
            return "unhashable"

    looped = point([])
    looped.x.append(looped)
    return [
        # A subclass first, so that it is the one that has the methods made.
        child(1) == child(1),
        repr(child(1)).partition(" at 0x")[0],
        [point(1) == other for other in (point(1), point(2), child(1), 1)],
        [point(1) != other for other in (point(1, hidden=2), point(1, ignored=2))],
        is_hashed_by_value(),
        repr(looped).partition(" at 0x")[0],
        pprint.pformat(point(["a" * 30] * 3), width=40).partition(" at 0x")[0],
        repr(point.__dataclass_params__),
    ]


@pytest.mark.parametrize(
    "settings",
    [{}, {"slots": True}, {"slots": True, "frozen": True}, {"eq": False}, {"repr": False}],
    ids=str,
)
def test_it_behaves_as_the_standard_decorator(settings):
    ours, standard = (define(each, **settings) for each in (dataclass, dataclasses.dataclass))
    assert behaviour(*ours) == behaviour(*standard)
