def test_a_command_outlives_its_old_limit_without_waiting_for_a_regular_heartbeat(team, client, runners):
    team.open({"plain": 2})
    longer = runners.start("longer", "--max-time 4s")
    longer.started()
    client.patch("longer", namespace=team.name, maximum_execution_time_seconds=3600)

    # Once this one is out of time, the other is past its old limit and the second of notice.
    client.submit(team.workload("clock", maximumExecutionTimeSeconds=6))
    client.wait("clock", "Inactive", namespace=team.name, timeout=30)
    longer.complete()

    assert longer.status() == 0
    assert team.get("longer").evictions == 0
