import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
WALL_CLOCK = re.compile(r"\btime\.time(_ns)?\b|\b(datetime|date)\.(now|utcnow|today)\b|\bfrom time import\b")


def test_no_server_process_decides_by_its_own_wall_clock():
    packages = ("api", "workers", "queueing/service", "queueing/store", "queueing/scheduling", "queueing/model")
    packages += ("queueing/manifests", "queueing/placement", "queueing/rollouts", "queueing/simulation")
    files = [ROOT / "queueing/broker.py", *(path for each in packages for path in (ROOT / each).rglob("*.py"))]

    readers = [str(path.relative_to(ROOT)) for path in files if WALL_CLOCK.search(path.read_text())]

    # A webhook's receiver compares the timestamp of the signature with its own clock.
    assert readers == ["workers/webhook_requests.py"]
