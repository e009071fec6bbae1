import pytest

from palate.evaluation.experiments import lifecycle
from tests.fuzz.fuzzer import METHODS, Fuzzer
from tests.server import Server


@pytest.mark.parametrize("is_trained", [True, False])
def test_no_input_crashes_a_server_or_gets_an_unclean_status(is_trained, request, tmp_path, capfd):
    with Server(request.getfixturevalue("data") if is_trained else tmp_path / "data") as server:
        if not is_trained:  # enough for a second page
            server.upsert(*(f"item {number}" for number in range(300)))
        lifecycle.start(server.data, "fuzzed", feeds=["different", "trending"])
        fuzzer = Fuzzer(server, seed=int(is_trained))
        fuzzer.run(rounds=80)
    log = capfd.readouterr().err
    assert not fuzzer.failures and "Traceback" not in log, (fuzzer.failures, log)
    # The inputs get past validation too.
    for name in [*(method.name for method in METHODS), "token", "topic record"]:
        assert fuzzer.outcomes[name, "OK"], name
    assert fuzzer.outcomes["damaged token", "INVALID_ARGUMENT"]
    assert fuzzer.outcomes["topic record", "dead letter"]
