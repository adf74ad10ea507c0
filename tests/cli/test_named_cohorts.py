def test_get_and_describe_show_a_cohort_that_is_only_named(run, name, queues):
    assert run("apply", "-f", "-", input=queues.replace("spec:\n", f"spec:\n  cohortName: {name}\n")).returncode == 0

    assert name in [row[0] for row in run("get", "cohorts").cells]
    described = run("describe", "cohort", name)
    assert "It has no manifest" in described.stdout
    assert ["ClusterQueue", name] in described.cells
