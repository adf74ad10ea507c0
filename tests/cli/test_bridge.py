"""Mistakes in starting a bridge. `make test-kubernetes` runs one."""

import pytest

from queueing.local.ports import free_port

CONFIG = "clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}]\nusers: [{name: u, user: {token: secret}}]\n"
CONTEXT = "contexts: [{name: a, context: {cluster: a, user: u}}]\ncurrent-context: a\n"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--mirror-nodes"], "needs a --flavor"),
        (["--kind", "Deployment"], "cannot be gated"),
        (["-n", "a=shared", "-n", "b=shared"], "one of its own"),
        (["-n", "a="], "not a valid name"),
        (["--unregister"], "needs the --name"),
    ],
)
def test_flags_that_cannot_work_are_refused(offline, flags, cause):
    ran = offline("bridge", *flags)

    assert ran.returncode == 2 and cause in ran.stderr


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (None, [], "not found"),
        ("", [], "not a valid kubeconfig"),
        (f"{CONFIG}token: [secret", [], "not a valid kubeconfig"),
        (CONFIG, [], "not a valid kubeconfig"),
        (CONFIG + CONTEXT, ["--context", "b"], "Context 'b' not found"),
        (CONFIG + CONTEXT.replace(", user: u", ""), [], "names no user"),
    ],
)
def test_a_kubeconfig_that_cannot_be_used_is_refused_without_quoting_it(
    offline, monkeypatch, tmp_path, text, flags, cause
):
    monkeypatch.setenv("QUEUEING_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("QUEUEING_TOKEN", "unused")
    monkeypatch.setattr("queueing.logs.configure", lambda: None)
    if text is not None:
        (tmp_path / "config").write_text(text)

    ran = offline("bridge", "--kubeconfig", tmp_path / "config", *flags)

    assert ran.returncode == 1 and cause in ran.stderr and "secret" not in ran.stderr
