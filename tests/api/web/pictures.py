"""Takes the docs' pictures of the web page, from a temporary service. `make pictures` runs it."""

import argparse
import json
import random
import sys
import time
from itertools import product
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from bench.stack import temporary_service
from queueing.cli.demo.sample import Sample
from queueing.client import Client
from tests.api.web import chromium
from tests.support import quota_builders as build
from tests.support.node_builders import flavor, node, topology

GPU = "nvidia.com/gpu"


def overview(page, client, sample):
    page.evaluate("location.hash = '/?period=15m&sort=wait'")
    expect(page.get_by_role("figure")).to_have_count(3)


def workload(page, client, sample):
    """Shows a race that one flavor has won and another has lost."""

    def has_raced(each):
        events = client.history(each.name, namespace=each.namespace)
        return any(event.get("reason") == "LostRace" for event in events) and len(events) < 9

    for _ in range(300):
        running = client.list_workloads(namespace="language", state="Admitted")
        if winner := max(filter(has_raced, running), key=lambda each: each.admitted_at, default=None):
            break
        play(sample, 1)
    else:
        sys.exit("No race was won in five minutes.")
    # It runs on, since the sample stands still, and its lane grows long enough to read.
    time.sleep(8)
    page.evaluate(f"location.hash = '/workloads/language/{winner.name}'")
    expect(page.get_by_role("region", name="Timeline")).to_contain_text("lost race")


def nodes(page, client, sample):
    """Adds a fleet of GPU nodes, so it comes last."""
    chance, pool, size = random.Random(0), {"pool": "gpu"}, {GPU: 8, "cpu": 96, "memory": "768Gi"}
    fleet = [
        node(f"gpu-{block}-{rack}-{n}", size, f"rack-{rack}", f"block-{block}", labels=pool, **condition(chance))
        for block, rack, n in product(range(1, 5), range(1, 7), range(1, 17))
    ]
    queue = build.queue("training", {"gpus": {GPU: 4000, "cpu": 40_000, "memory": "400Ti"}})[1:]
    manifests = [topology(), flavor("gpus", topologyName="dc", nodeLabels=pool), *queue, *fleet]
    client.apply([("fleet.json", json.dumps(manifests).encode())])
    client.submit_many(
        {
            "queue": "training",
            "count": chance.choice((1, 2, 4, 8, 12)),
            "requests": {GPU: chance.choice((1, 2, 4, 6, 8)), "cpu": chance.choice((8, 24, 56)), "memory": "96Gi"},
            "topologyRequest": {"required": "rack"},
        }
        for _ in range(70)
    )
    client.settled(namespace="default")
    page.evaluate("location.hash = '/nodes?flavor=gpus&topology=dc'")
    page.get_by_role("button", name="block-1").click()
    page.evaluate("document.activeElement.blur()")
    page.mouse.move(0, 0)


def condition(chance):
    return {"ready": chance.random() > 0.01, "unschedulable": chance.random() < 0.025}


PICTURES = {each.__name__: each for each in (overview, workload, nodes)}


def play(sample, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sample.step()
        time.sleep(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PICTURES), help=f"of {', '.join(PICTURES)}; all by default")
    parser.add_argument("--minutes", type=float, default=14, help="how much history the overview's charts get")
    parser.add_argument("--to", type=Path, default=Path("docs/images"), help="the folder for the pictures")
    options = parser.parse_args()
    if unknown := set(options.names) - set(PICTURES):
        parser.error(f"no picture is called {min(unknown)}")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium.find(playwright) or sys.exit(chromium.REMEDY)) as browser,
        temporary_service(workers=1) as service,
        Client(service.addresses.url, service.addresses.token) as client,
    ):
        sample = Sample(client)
        sample.begin()
        play(sample, 60 * options.minutes if "overview" in options.names else 0)
        page = browser.new_page(viewport={"width": 1360, "height": 600}, locale="en-GB")
        page.goto(service.addresses.sign_in_link)
        for name in (each for each in PICTURES if each in options.names):
            PICTURES[name](page, client, sample)
            expect(page.locator(".loading, [aria-busy=true]")).to_have_count(0)
            page.screenshot(path=(path := options.to / f"{name}.png"), full_page=True)
            print(path)


if __name__ == "__main__":
    expect.set_options(timeout=30_000)
    main()
