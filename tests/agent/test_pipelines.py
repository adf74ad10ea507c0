"""A whole pipeline, on real agents."""

from collections import Counter
from contextlib import closing

from tests.support.agents import Lab
from tests.support.waiting import wait_until

SWEEP = """
test -e prepared || exit 9
echo "$QUEUEING_INDEX $QUEUEING_NODE" >> swept
case $QUEUEING_INDEX in *0) mkdir "failed-$QUEUEING_INDEX" 2>/dev/null && exit 3; esac
touch "done-$QUEUEING_INDEX"
"""


def test_each_step_runs_as_often_as_it_should_through_a_restart_of_the_service(new_stack, tmp_path):
    stack = new_stack()
    with closing(Lab(stack, tmp_path).open()) as lab:
        agents = [lab.agent(each).launch() for each in "ab"]
        for agent in agents:
            agent.wait_ready()
        lab.run("prepare", "echo once >> prepared")
        retried = {"retries": 1, "retryBackoffSeconds": 1, "retryOnExitCodes": [3]}
        lab.run("sweep", SWEEP, after=[{"name": "prepare"}], array={"indexes": "0-199", "maxParallel": 6}, **retried)
        lab.run("summary", "ls done-* | wc -l >> summarised", after=[{"name": "sweep"}])
        lab.run("alarm", "touch alarmed", after=[{"name": "sweep", "outcome": "Failed"}])

        lab.wait_for_lines("swept", 60)
        for part in (*stack.apis, *stack.workers):
            part.kill()
        assert not (lab.shared / "summarised").exists()
        for part in (*stack.apis, *stack.workers):
            part.start()
        wait_until(lambda: lab.get("summary")["outcome"], timeout=120)

        indexes, nodes = zip(*map(str.split, lab.wait_for_lines("swept")), strict=True)
        assert Counter(indexes) == {str(index): 1 + (index % 10 == 0) for index in range(200)}
        assert set(nodes) == {each.name for each in agents}
        assert (lab.wait_for_lines("prepared"), lab.wait_for_lines("summarised")) == (["once"], ["200"])
        assert (lab.finished("alarm")["reason"], (lab.shared / "alarmed").exists()) == ("DependencyNotMet", False)
