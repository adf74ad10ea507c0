import json


def lines(*jobs):
    """Each job is a submit time, a run time and a workload."""
    return "\r\n".join(json.dumps(job | {"submitTime": at, "runSeconds": run}) for at, run, job in jobs).encode()


def swf(number, run, *, at=0, allocated=4, requested=4, limit=-1, status=1):
    return f"{number} {at} -1 {run} {allocated} -1 -1 {requested} {limit} -1 {status} 1 1 -1 1 -1 -1 -1\n"
