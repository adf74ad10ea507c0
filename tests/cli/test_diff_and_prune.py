import json

from tests.support.commands import one_line_error


def flavor(name, label):
    metadata = f"{{name: {name}, labels: {{test: {label}}}}}"
    return f"---\napiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\nmetadata: {metadata}\n"


def test_diff_shows_changes_and_victims_with_kubectls_exit_codes(run, name, queues, submit):
    submit("train")
    drained = queues.replace("nominalQuota: 4", "nominalQuota: 2").replace(
        "spec:\n", "spec:\n  stopPolicy: HoldAndDrain\n"
    )

    same, changed = (run("diff", "-f", "-", input=each) for each in (queues, drained))

    assert (same.returncode, same.stdout, changed.returncode) == (0, "", 1)
    lines = [" ".join(line.split()) for line in changed.stdout.splitlines()]
    assert lines[:2] == [
        f"--- clusterqueue/{name}",
        f"+++ clusterqueue/{name} (configured)",
    ]
    assert {"- nominalQuota: '4'", "+ nominalQuota: '2'", "+ stopPolicy: HoldAndDrain"} <= set(lines)
    assert lines[-1] == f"{name} train {name} Admitted ClusterQueueStopped stopPolicy is HoldAndDrain"
    as_json = run("diff", "-f", "-", "-o", "json", input=drained)
    assert (as_json.returncode, json.loads(as_json.stdout)["wouldEvict"][0]["name"]) == (1, "train")


def test_no_error_of_diff_looks_like_a_difference(run, tmp_path):
    failures = [
        run("diff", "-f", tmp_path / "absent.yaml"),
        run("diff", "-f", tmp_path),
        run("diff", "-f", "-", input="kind: ClusterQeue"),
        run("diff", "-f", "-", input=""),
        run("diff", "-f", "-", "--prune"),
    ]

    assert [(each.returncode, each.stdout) for each in failures] == [(2, "")] * len(failures)


def test_what_diff_shows_is_pruned(run, name):
    kept, gone, pruning = flavor(f"{name}-kept", name), flavor(f"{name}-gone", name), ("--prune", "-l", f"test={name}")
    first = run("apply", "-f", "-", *pruning, input=kept + gone + flavor(f"{name}-other", "other"))
    assert f"{name}-other does not match the selector" in first.stderr

    shown = run("diff", "-f", "-", *pruning, input=kept)
    applied = run("apply", "-f", "-", *pruning, input=kept)

    assert shown.returncode == 1 and f"+++ resourceflavor/{name}-gone (pruned)" in shown.stdout
    assert applied.lines == [f"resourceflavor/{name}-kept unchanged", f"resourceflavor/{name}-gone pruned"]
    assert run("diff", "-f", "-", *pruning, input=kept).returncode == 0
    assert "no objects" in one_line_error(run("apply", "-f", "-", *pruning, input="# all gone\n"))
    for flags in (["--prune"], ["--prune", "-l", ""], ["-l", "a=b"]):
        assert run("apply", "-f", "-", *flags, input=kept).returncode == 2


def test_a_forgotten_recursive_prunes_nothing(run, name, tmp_path):
    (teams := tmp_path / "teams").mkdir()
    (tmp_path / "top.yaml").write_text(flavor(f"{name}-top", name))
    (teams / "within.yaml").write_text(flavor(f"{name}-within", name))
    flags = ("-f", tmp_path, "--prune", "-l", f"test={name}")
    run("apply", *flags, "-R")

    assert "within.yaml is in a folder that is not read" in one_line_error(run("apply", *flags))
    assert run("diff", *flags).returncode == 2
    assert run("diff", *flags, "-f", teams).returncode == 0
    assert run("apply", "-f", tmp_path).lines == [f"resourceflavor/{name}-top unchanged"]
