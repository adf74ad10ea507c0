from copy import copy


def acting(tenant, http):
    """The same corner of the service, under another token."""
    other = copy(tenant)
    other.http = http
    return other


def job(tenant, name, **fields):
    """A Workload manifest."""
    containers = [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]
    return {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Workload",
        "metadata": {"namespace": tenant.name} | ({"name": name} if name else {"generateName": "job-"}),
        "spec": {
            "queueName": tenant.name,
            "podSets": [{"name": "main", "count": 1, "template": {"spec": {"containers": containers}}}],
            **fields,
        },
    }


def waiting_clients(site):
    return site.backend.watcher.waiting
