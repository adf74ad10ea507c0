"""Times HoldFirstAdmission races: the checks of three flavors report Ready at once, and exactly one must win."""

import asyncio
import random
import time
from collections import Counter, defaultdict

from bench.manifests import manifest, queue, workload
from bench.wire import Json, Service, ServiceError, workload_path


async def race(service: Service, run: str, scale: float = 1) -> Json:
    count = max(1, round(1000 * scale))
    flavors = [f"{run}-{zone}" for zone in "abc"]
    await service.call(
        "POST",
        "/v1/apply",
        [
            *(manifest("ResourceFlavor", flavor, {}) for flavor in flavors),
            manifest("AdmissionCheck", run, {"controllerName": "example.com/capacity"}),
            *queue(
                run,
                flavors,
                {"nominalQuota": count},
                concurrentAdmissionPolicy={"migration": {"mode": "HoldFirstAdmission"}},
                admissionChecksStrategy={"admissionChecks": [{"name": run}]},
            ),
        ],
    )
    cursor, start = await service.feed_head(), time.monotonic()
    names = [f"w-{index}" for index in range(count)]
    await asyncio.gather(*(service.call("POST", "/v1/workloads", workload(run, name)) for name in names))
    await service.settle(run)
    for each in await service.workloads(run):
        if [variant["state"] for variant in each["variants"]] != ["QuotaReserved"] * len(flavors):
            raise ServiceError(f"not every flavor is in the race: {each}")

    async def ready(name: str, flavor: str) -> tuple[str, str, int]:
        status, reply = await service.send(
            "POST", f"{workload_path(f'{run}/{name}')}/checks/{run}", {"state": "Ready", "flavor": flavor}
        )
        if status not in (200, 409):
            raise ServiceError(f"check on {name}: {status} {reply}")
        return name, flavor, status

    replies = await asyncio.gather(*(ready(name, flavor) for name in names for flavor in random.sample(flavors, 3)))
    await service.settle(run)
    winners = defaultdict(list)
    for name, flavor, status in replies:
        if status == 200:
            winners[name].append(flavor)
    listed = await service.workloads(run)
    if len(listed) != count:
        raise ServiceError(f"{len(listed)} of {count} workloads are listed")
    for each in listed:
        holding = [v["flavor"] for v in each["variants"] if v["state"] in ("Admitted", "QuotaReserved")]
        if each["state"] != "Admitted" or not [each["pinnedFlavor"]] == holding == winners[each["name"]]:
            raise ServiceError(f"not pinned to exactly one winner {winners[each['name']]}: {each}")
    await service.call("POST", f"{workload_path(f'{run}/{names[0]}')}/finish", {})  # This marks the end of the feed.
    admitted = Counter[str]()
    async for event in service.feed(cursor, run):
        admitted[event["name"]] += event["type"] == "Admitted"
        if event["type"] == "Evicted":
            raise ServiceError(f"a pinned workload was evicted: {event}")
        if event["type"] == "Finished":
            break
    if admitted != Counter(names):
        raise ServiceError("the feed does not show exactly one admission per workload")
    wins = {f"wins_{flavor[-1]}": sum(each["pinnedFlavor"] == flavor for each in listed) for flavor in flavors}
    return {"races": count, **wins, "wall_s": round(time.monotonic() - start, 1)}
