"""How a worker asks Linux to share a core."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from palate.api import scheduling


@pytest.mark.skipif(sys.platform != "linux", reason="the policies are Linux's")
def test_a_policy_that_the_operator_chose_is_kept(monkeypatch):
    monkeypatch.setattr(scheduling, "time", SimpleNamespace())  # pacing would fail, not go on

    def policy_after_pacing():
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # of this thread alone
        scheduling.keep_pace()
        return os.sched_getscheduler(0)

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(policy_after_pacing).result() == os.SCHED_BATCH
