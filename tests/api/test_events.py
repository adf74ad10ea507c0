from tests.support.tenant import Tenant, problem, read_stream


def stream(tenant, after, **headers):
    query = {"namespace": tenant.name, "after": after}
    return tenant.http.stream("GET", "/v1/events", params=query, headers={"Accept": "text/event-stream", **headers})


def test_the_feed_tells_a_race_in_causal_order_and_in_pages(tenant):
    tenant.open({tenant.reserved: 1, tenant.spot: 1}, mode="HoldFirstAdmission", checks=[tenant.check])
    tenant.batch([tenant.workload("a"), tenant.workload("b")])
    tenant.settle()
    tenant.do("a", f"checks/{tenant.check}", state="Ready", flavor=tenant.spot)
    tenant.settle()

    events, page = [], tenant.events(limit=3)
    while page["items"]:
        events += page["items"]
        page = tenant.events(limit=3, after=page["cursor"])

    assert [(each["name"], each["type"], each["reason"], each.get("variant")) for each in events] == [
        ("a", "Submitted", "Submitted", None),
        ("b", "Submitted", "Submitted", None),
        ("a", "QuotaReserved", "QuotaReserved", tenant.reserved),
        ("a", "QuotaReserved", "QuotaReserved", tenant.spot),
        ("a", "CheckReported", "CheckReady", tenant.spot),
        ("a", "Admitted", "Admitted", tenant.spot),
        ("a", "QuotaReleased", "LostRace", tenant.reserved),
        ("b", "QuotaReserved", "QuotaReserved", tenant.reserved),
    ]
    assert tenant.events(after=events[4]["cursor"])["items"] == events[5:]
    assert tenant.http.get(f"{tenant.path('b')}/events").json()["items"] == [events[1], events[7]]


def test_a_long_poll_from_now_hears_only_later_events_of_its_namespace(tenant, pool):
    tenant.open(0).submit("earlier")
    cursor = tenant.events(after="now")["cursor"]
    poll = pool.submit(tenant.events, after=cursor, wait=50)

    Tenant(tenant.http).open(0).submit("foreign")
    quiet = tenant.events(after=cursor, wait=0.05)
    tenant.submit("later")

    assert quiet["items"] == []
    assert int(quiet["cursor"]) > int(cursor), "or a quiet namespace's cursor would grow too old"
    assert [each["name"] for each in poll.result(30)["items"]] == ["later"]


def test_a_stream_is_live_and_resumes_from_its_last_event_id(tenant):
    tenant.open(0).submit("earlier")

    with stream(tenant, "now") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        tenant.submit("a")
        ((last_id, event),) = read_stream(response.iter_lines(), 1)
    tenant.submit("b")
    with stream(tenant, "now", **{"Last-Event-ID": last_id}) as response:
        tenant.submit("c")
        resumed = [each for _, each in read_stream(response.iter_lines(), 2)]

    assert (event["name"], event["cursor"]) == ("a", last_id)
    assert [event, *resumed] == tenant.events()["items"][1:]


def test_a_cursor_of_another_database_is_gone(tenant):
    problem(tenant.http.get("/v1/events", params={"after": 10**17}), 410, "after=now")
