from tests.support.agents import until

LIMIT = "maximumExecutionTimeSeconds"


def test_a_command_gets_its_edited_pods_and_gpus(lab):
    lab.run("train", 'echo "$QUEUEING_WORLD_SIZE $CUDA_VISIBLE_DEVICES" >> seen', requests={"cpu": 64})
    lab.agent(gpus=4).start()

    edit = {"count": 2, "requests": {"cpu": 1, "nvidia.com/gpu": 2}}
    lab.http.patch(lab.path("train"), json=edit).raise_for_status()

    assert lab.finished("train")["outcome"] == "Succeeded"
    assert sorted(lab.wait_for_lines("seen", 2)) == ["2 0,1", "2 2,3"]


def test_commands_go_by_their_new_limits(lab):
    lab.agent().start()
    lab.run("shorter", until("never"), **{LIMIT: 3600})
    lab.run("longer", until("done"), **{LIMIT: 4})
    for name in ("shorter", "longer"):
        lab.wait_for(name, "Admitted")

    for name, seconds in (("longer", 3600), ("shorter", 5)):
        lab.http.patch(lab.path(name), json={LIMIT: seconds}).raise_for_status()

    # By then the other is past its old limit.
    assert lab.wait_for("shorter", "Inactive")["reason"] == "MaximumExecutionTimeExceeded"
    (lab.shared / "done").touch()
    ended = lab.finished("longer")
    assert (ended["outcome"], ended["attempts"]) == ("Succeeded", 1)
