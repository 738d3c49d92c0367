"""Chooses the cases of the quick run, and leaves the rest to `exhaustive`.

A test marked `sampled(one_in=N)` runs every Nth case. Choose an odd N for a test that runs blocking
and async, so that the sample has both. Any other quick test that uses `connect` runs each of its
cases one way only, blocking and async in turn.
"""

import collections

import pytest

from support.clients import Async, Blocking

# Any other marker gives a test a session of its own.
_MARKERS_OF_QUICK_TESTS = {"filterwarnings", "parametrize", "skipif", "usefixtures"}


def pytest_addoption(parser):
    parser.addoption("--whole", action="store_true", help="run every case of the sampled tests")


def leave_most_to_exhaustive(config, items):
    if config.getoption("whole"):
        return
    seen = collections.Counter()
    for item in items:
        if marker := item.get_closest_marker("sampled"):
            series, one_in, first = (item.path, item.originalname), marker.kwargs["one_in"], 0
        elif (client := _client_of_quick_test(item)) and not config.getoption("transport"):
            series, one_in = (item.path, item.originalname, client), 2
            # The name's length decides which way a test starts, so that adding one moves no other.
            first = (len(item.originalname) + (client is Async)) % 2
        else:
            continue
        if seen[series] % one_in != first:
            item.add_marker(pytest.mark.exhaustive)
        seen[series] += 1


def _client_of_quick_test(item):
    client = item.callspec.params.get("connect") if hasattr(item, "callspec") else None
    if client is not Blocking and client is not Async:
        return None
    return (
        client if {each.name for each in item.iter_markers()} <= _MARKERS_OF_QUICK_TESTS else None
    )
