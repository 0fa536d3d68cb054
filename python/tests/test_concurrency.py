import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import crux_jev
from support import QUESTIONS, answer, tool_call

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def govern(_=None):
    return crux_jev.govern(tool_call("send"))


def open_ledger_files(_=None):
    return [link for link in map(os.path.realpath, Path("/proc/self/fd").iterdir()) if "ledger.db" in link]


def in_child(function):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function).get(60)


def test_threads_and_forked_processes_share_one_limit(policy):
    policy('[[rule]]\nid = "r"\nkind = "RateLimit"\nmax = 15\nwindow = "1h"')
    with ThreadPoolExecutor(4) as threads:
        in_threads = threads.map(govern, range(20))
        with multiprocessing.get_context("fork").Pool(2) as processes:
            decisions = [*processes.map_async(govern, range(20)).get(120), *in_threads, govern()]
    assert sum(decision.allowed for decision in decisions) == 15
    receipt_ids = {decision.receipt_id for decision in decisions}
    assert len(receipt_ids) == 41 and crux_jev.verify(*receipt_ids)


def test_calls_to_jev_overlap(jev):
    together = threading.Barrier(3, timeout=20)
    jev.respond = lambda path, body: (together.wait(), (200, answer(body)))[1]
    with ThreadPoolExecutor(3) as threads:
        decided = threads.map(lambda _: crux_jev.decide(QUESTIONS, entity="e", token_budget=0), range(3))
    assert crux_jev.verify(*(each.receipt_id for each in decided), entity="e")


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs Linux")
def test_a_child_inherits_no_connection_even_through_a_kept_traceback():
    govern()
    with pytest.raises(crux_jev.Invalid) as kept:
        crux_jev.govern({})
    assert kept.tb and open_ledger_files()
    assert in_child(open_ledger_files) == []


def test_a_child_forked_inside_a_call_refuses_and_its_parent_carries_on():
    def forking(request):
        with pytest.raises(crux_jev.Unavailable, match="forked_during_call"):
            in_child(govern)
        assert govern()
        return answer(request), None

    assert crux_jev.verify(crux_jev.decide(QUESTIONS, entity="e", token_budget=0, jev=forking).receipt_id)
