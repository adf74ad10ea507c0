"""Reading the event feed as an outside accountant would."""

from collections import Counter


def peak_holders(events):
    """By flavor, the most reservations at any point of the feed. No workload may run twice at once."""
    holding, running, peak = {}, set(), Counter()
    for event in events:
        if event["type"] in ("QuotaReserved", "Admitted"):
            holding[event["reservation"]] = event["podSets"]["main"]["flavors"]["cpu"]
            peak |= Counter(holding.values())
        elif event["type"] in ("QuotaReleased", "Evicted", "Finished") and "reservation" in event:
            del holding[event["reservation"]]
        if event["type"] == "Admitted":
            assert event["uid"] not in running, f"{event['name']} is admitted twice"
            running.add(event["uid"])
        elif event["type"] in ("Evicted", "Finished"):
            running.discard(event["uid"])
    return dict(peak)
