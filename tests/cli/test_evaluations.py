"""Test evaluations through the command line."""

import json

import numpy as np
from message_codes import find_messages
from samples import mixed_table

from unseen.messages.formatting import format_score_interval

SELECT = ("select", "t.csv", "--target", "y", "--models", "polynomial", "--cv", "2", "--study")


def test_second_evaluation_needs_again_and_is_reported(run_command):
    mixed_table().to_csv("t.csv", index=False)
    run_command(*SELECT, "a", "--degrees", "1")
    run_command(*SELECT, "b", "--degrees", "2")
    first = json.loads(run_command("test", "a", "--json").out)
    refused = run_command("test", "b")
    assert (refused.status, refused.out) == (3, "")
    assert "--again" in refused.err
    assert (
        json.loads(run_command("test", "b", "--again", "--json").out)["first"]["value"]
        == first["value"]
    )
    predicted = run_command("predict", "b", "t.csv").err
    assert find_messages(predicted).keys() & {"rows-out-of-range", "no-rows-out-of-range"}
    for text in (run_command("test", "b").out, run_command("finalize", "b").out, predicted):
        assert "evaluated 2 times" in " ".join(text.split())
        assert format_score_interval("rmse", first) in " ".join(text.split())

    (entry,) = json.loads(run_command("looks", "--json").out)
    assert entry["id"] in run_command("looks").out
    assert len(entry["looks"]) == 2
    assert "history-resplit" in find_messages(run_command(*SELECT, "c", "--reseal").out)
    assert [run_command("forget", entry["id"]).status for _ in range(2)] == [0, 2]
    assert json.loads(run_command("looks", "--json").out) == []


def test_test_command_compares_score_with_estimate(run_command):
    table = mixed_table(400)
    table[:300].to_csv("t.csv", index=False)
    table[300:].assign(y=table["y"] + 10).to_csv("shifted.csv", index=False)
    run_command(*SELECT, "a")
    assert "intervals overlap" in " ".join(run_command("test", "a").out.split())
    run_command(*SELECT, "b", "--test", "shifted.csv")
    assert "is worse" in " ".join(run_command("test", "b").out.split())


def test_summary_reports_strong_predictor_before_test(run_command):
    table = mixed_table(400)
    table.assign(hint=table["y"] + np.random.default_rng(5).normal(0, 0.8, 400)).to_csv(
        "t.csv", index=False
    )
    assert "--drop hint" in run_command(*SELECT, "a").out
    assert 'only if "hint"' in run_command(*SELECT, "b", "--verbose").out
    assert "Check" not in run_command(*SELECT, "c", "--drop", "hint").out
