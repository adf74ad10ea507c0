"""Teams that each have a queue, a namespace and a flavor of their name, and nodes that a label gives to a site."""

from tests.support import quota_builders as build
from tests.support.node_builders import flavor, node, topology


def flavor_on(name, site, topology="dc"):
    labels = {"nodeLabels": {"site": site}} if site else {}
    return flavor(name, **labels, **({"topologyName": topology} if topology else {}))


def on_site(name, site, cpu=1, **fields):
    return node(name, cpu, labels={"site": site}, **fields)


def cluster_queue(name, flavors, quota=1000, **spec):
    return build.queue(name, dict.fromkeys(flavors, quota), **spec)[-2]


def team(name, flavors=None, **spec):
    own = cluster_queue(name, flavors or [name], **spec)
    return [topology(), flavor_on(name, name), own, build.local_queue(name, name, name)]
