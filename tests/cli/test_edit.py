import json

from tests.support.commands import one_line_error


def test_a_workload_is_shrunk_until_it_starts_and_then_given_more_time(team, submit, name):
    submit("train", cpu=2, count=8, maximumExecutionTimeSeconds=3600)

    grown = team("edit", "train", "--pod-set", "main", "--count", 9, "--priority", 3)
    shrunk = team("edit", "train", "--count", 4, "-r", "cpu=1")
    extended = team("edit", "train", "--max-time", "2h")

    assert grown.lines == shrunk.lines == extended.lines == [f"workload/{name}/train edited"]
    assert ("back of the line" in grown.stderr, shrunk.stderr, extended.stderr) == (True, "", "")
    found = json.loads(team("get", "workload", "train", "-o", "json").stdout)
    assert (found["state"], found["priority"], found["maximumExecutionTimeSeconds"]) == ("Admitted", 3, 7200)
    assert "it is running" in one_line_error(team("edit", "train", "--count", 1))


def test_an_edit_must_say_what_to_change(team):
    for flags, words in (((), "Say what to change"), (("--pod-set", "main", "--priority", 1), "goes with --request")):
        ran = team("edit", "train", *flags)
        assert ran.returncode == 2 and words in ran.stderr


def test_an_array_is_edited_by_its_name(team, submit, name):
    submit("a", array={"indexes": "0-4", "maxParallel": 1}, notBefore="2999-01-01T00:00:00Z")

    edited = team("edit", "a", "--max-parallel", 2, "--max-time", "1h", "-r", "cpu=2", "--not-before", "now")

    assert (edited.lines, "back of the line" in edited.stderr) == ([f"array/{name}/a edited"], True)
    team("wait", "a-1", "--for", "Admitted")
    found = json.loads(team("get", "array", "a", "-o", "json").stdout)
    assert (found["array"]["maxParallel"], found["counts"]["running"], found["requests"]) == (2, 2, {"cpu": "2"})
    assert team("edit", "a-4", "--not-before", "2h").lines == [f"workload/{name}/a-4 edited"]
    assert "is for arrays" in team("edit", "a-4", "--max-parallel", 1).stderr
    assert "stays in its queue" in team("edit", "a", "--queue", "other").stderr
    assert team("stop", "a", "--force").lines == [f"array/{name}/a stopped (5 of its elements)"]
