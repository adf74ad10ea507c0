import re

from tests.support.commands import one_line_error

HEAD = "apiVersion: kueue.x-k8s.io/v1beta2\n"


def test_apply_takes_folders_and_standard_input_together(run, name, queues, tmp_path):
    flavor, rest = queues.split("---\n", 1)
    (tmp_path / "deeper").mkdir()
    (tmp_path / "deeper" / 'my "queues" é.YML').write_text(rest, "utf-8-sig", newline="\r\n")
    (tmp_path / "notes.txt").write_text("not: [a manifest")
    arguments = ("apply", "-R", "-f", tmp_path, "-f", "-")
    objects = [f"clusterqueue/{name}", f"localqueue/{name}/team", f"resourceflavor/{name}"]

    assert sorted(run(*arguments, "--dry-run", input=flavor).lines) == [f"{it} created (dry run)" for it in objects]
    real = run(*arguments, input=flavor)
    assert sorted(real.lines) == [f"{it} created" for it in objects]
    assert re.match("warning: .*namespaceSelector", real.stderr)


def test_one_bad_file_is_named_and_nothing_is_stored(run, name, queues, tmp_path):
    flavor, rest = queues.split("---\n", 1)
    (tmp_path / "a.yaml").write_text(flavor)
    (tmp_path / "b.yaml").write_text(rest.replace("nominalQuota: 4", "nominalQuota: lots"))
    assert re.search("b.yaml.*nominalQuota", one_line_error(run("apply", "-f", tmp_path)))
    assert "There is no" in one_line_error(run("get", "rf", name))


def test_delete_takes_what_a_file_defines_with_users_first(run, name, queues):
    cohorts = "".join(
        f"---\n{HEAD}kind: Cohort\nmetadata: {{name: {name}-{cohort}}}\nspec: {spec}\n"
        for cohort, spec in (("root", "{}"), ("leaf", f"{{parentName: {name}-root}}"))
    )
    job = (
        "---\napiVersion: batch/v1\nkind: Job\n"
        f"metadata: {{name: job, namespace: {name}, labels: {{kueue.x-k8s.io/queue-name: team}}}}\n"
        "spec: {template: {spec: {containers: [{name: main, resources: {requests: {cpu: 9}}}]}}}\n"
    )
    manifests = queues + cohorts + job
    assert len(run("apply", "-f", "-", input=manifests).lines) == 6

    unnamed = manifests.replace("name: job", "generateName: job-")
    assert "nothing was deleted" in one_line_error(run("delete", "-f", "-", input=unnamed))
    assert "not in --namespace other" in one_line_error(run("delete", "-f", "-", "-n", "other", input=manifests))
    assert run("delete", "-f", "-", input=manifests).lines == [
        f"workload/{name}/job deleted",
        f"localqueue/{name}/team deleted",
        f"clusterqueue/{name} deleted",
        f"cohort/{name}-leaf deleted",
        f"cohort/{name}-root deleted",
        f"resourceflavor/{name} deleted",
    ]
    assert run("delete", "-f", "-", input=manifests).returncode == 1
    assert run("delete", "-f", "-", "--ignore-not-found", input=manifests) == (0, "", "")


def test_delete_by_name_by_filter_or_all(team, submit, name):
    submit("graceful", gracePeriodSeconds=600)
    for workload in "abcd":
        submit(workload, cpu=9, labels={"which": workload})

    assert "in use" in one_line_error(team("delete", "cq", name))
    partly = team("delete", "wl", "unknown", "a")
    assert "unknown" in one_line_error(partly)
    assert partly.stdout == f"workload/{name}/a deleted\n"
    assert team("delete", "wl", "-l", "which=b").lines == [f"workload/{name}/b deleted"]
    assert team("delete", "-f", "-", input="{name: c, queue: team, requests: {cpu: 9}}").lines == [
        f"workload/{name}/c deleted"
    ]
    assert team("delete", "wl", "--all").lines == [
        f"workload/{name}/graceful told to stop, and will be deleted once it has",
        f"workload/{name}/d deleted",
    ]
