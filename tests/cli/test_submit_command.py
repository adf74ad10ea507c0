"""`queueing submit` of commands, which a real agent runs."""

import json

import pytest


def program(lab, name):
    return {key: lab.get(name)["podSets"][0].get(key) for key in ("command", "env", "workingDir")}


def test_a_command_runs_in_the_current_folder_with_its_words_and_variables_intact(lab, run, monkeypatch):
    monkeypatch.setenv("COPIED", " a,b=c ")
    monkeypatch.setenv("KEPT_BACK", "secret")
    words = ["a  b", "", "*", "$HOME", "--", "--help", "-f", "é\n"]
    script = 'printf "<%s>" "$@" "$COPIED" "$SET" "$EMPTY" "$KEPT_BACK" "$PWD"'
    variables = ["--env", "COPIED", "-e", "SET=x=1,y=2", "--env", "EMPTY="]

    submitted = run("submit", "-q", lab.name, "--name", "words", *variables, "--", "sh", "-c", script, "sh", *words)

    assert submitted.lines == [f"workload/{lab.name}/words submitted"]
    assert submitted.stderr == f"To see its output: queueing logs words -n {lab.name} --follow\n"
    expected = "".join(f"<{each}>" for each in (*words, " a,b=c ", "x=1,y=2", "", "", lab.shared))
    assert run(*submitted.stderr.split()[5:]) == (0, expected, "")
    assert lab.get("words")["requests"] == {"cpu": "1"}


def test_a_repeat_says_that_nothing_runs_again(lab, run):
    command = ("submit", "-q", lab.name, "--name", "twice", "--", "true")
    run(*command)
    lab.finished("twice")

    again = run(*command)

    assert again.lines == [f"workload/{lab.name}/twice already there"]
    assert "It is Finished, and was not submitted again" in again.stderr
    assert f"queueing delete workload twice -n {lab.name}" in again.stderr


@pytest.mark.parametrize(
    ("pwd", "flags", "expected"),
    [
        ("{link}", [], "{link}"),
        ("{link}", ["--chdir", "./out/"], "{link}/out"),
        ("{link}", ["-D", "/only/there"], "/only/there"),
        ("/", [], "{real}"),
        ("/gone", [], "{real}"),
        (".", [], "{real}"),
        ("{real}/../link", [], "{real}"),
    ],
)
def test_the_folder_is_named_as_the_shell_names_it(lab, run, monkeypatch, tmp_path, name, pwd, flags, expected):
    places = {"real": tmp_path / "real", "link": tmp_path / "link"}
    places["real"].mkdir()
    places["link"].symlink_to(places["real"])
    monkeypatch.chdir(places["link"])
    monkeypatch.setenv("PWD", pwd.format(**places))

    assert run("submit", "-q", lab.name, "--name", name, *flags, "--", "true").returncode == 0
    assert program(lab, name)["workingDir"] == expected.format(**places)


def test_a_current_folder_that_is_gone_needs_chdir(offline, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    refused = offline("submit", "--", "true")
    assert (refused.returncode, "Give an absolute --chdir" in refused.stderr) == (2, True)


def test_it_takes_the_terms_that_run_takes(lab, run):
    terms = f"--grace-period 2m --lease 1h --max-time 1d --allowed-flavor {lab.spot} --node {lab.agents[0].name}"
    submitted = run("submit", "-q", lab.name, *terms.split(), "-r", "memory=64Mi", "-o", "json", "--", "true")

    shown = json.loads(submitted.stdout)
    fields = "gracePeriodSeconds leaseSeconds maximumExecutionTimeSeconds allowedFlavors requests"
    assert [shown[each] for each in fields.split()] == [120, 3600, 86400, [lab.spot], {"memory": "64Mi"}]
    assert (shown["podSets"][0]["nodeName"], submitted.stderr) == (lab.agents[0].name, "")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("jobs.yaml", "'jobs.yaml' belongs to no flag"),
        ("-r cpu=1 memory=1Gi -- true", "'memory=1Gi' belongs to no flag"),
        ("-r cpu=1 --", "No command follows --"),
        ("-r cpu=1 --env A=1", "--env and --chdir are for a command"),
        ("--env NOT_SET_ANYWHERE -- true", "'NOT_SET_ANYWHERE' is not set in this shell"),
        ("--env A=secret --env A=secret -- true", "'A' is given twice"),
        ("--env =secret -- true", "A name is missing"),
        ("-f jobs.yaml -- true", "come from the file"),
        ("-f jobs.yaml --env A=secret", "come from the file"),
    ],
)
def test_mistakes_are_refused_before_anything_is_sent(offline, words, said):
    refused = offline("submit", *words.split())
    assert (refused.returncode, refused.stdout) == (2, "")
    assert said in refused.stderr and "secret" not in refused.stderr


def test_a_file_keeps_its_commands_and_is_safe_to_repeat_from_another_folder(lab, run, monkeypatch):
    base = {"queue": lab.name, "requests": {"cpu": 1}, "command": ["true"]}
    changes = [{}, {"command": ["true", "x"]}, {"env": {"A": "1"}}, {"env": {"A": "2"}}, {"workingDir": "/"}]
    lines = [json.dumps(base | each) + "\n" for each in changes]

    names = run("submit", "-f", "-", "-o", "name", input="".join(lines)).lines
    monkeypatch.chdir("/")

    unset = {"command": ["true"], "env": None, "workingDir": None}
    assert [program(lab, each.split("/")[-1]) for each in names] == [unset | each for each in changes]
    assert run("submit", "-f", "-", "-o", "name", input="".join(reversed(lines))).lines == names[::-1]
    moved = run("submit", "-f", "-", "--chdir", "tmp", "-o", "name", input=lines[0] + lines[-1]).lines
    assert [program(lab, each.split("/")[-1])["workingDir"] for each in moved] == ["/tmp", "/"]
    shown = run("get", names[2], "-o", "yaml").stdout
    assert run("submit", "-f", "-", input=shown).lines == [f"{names[2]} already there"]


def test_a_generated_name_lets_nobody_test_guesses_at_a_variable(lab, run, monkeypatch):
    def name_for(**fields):
        line = json.dumps({"queue": lab.name, "requests": {"cpu": 1}, "command": ["false"], **fields})
        return json.loads(run("submit", "-f", "-", "--dry-run", "-o", "json", input=line).stdout)["name"]

    plain, with_secret = name_for(), name_for(env={"PIN": "1234"})
    monkeypatch.setenv("QUEUEING_TOKEN", lab.token(f"{lab.name}-mate", "submitter", namespaces=[lab.name]))

    assert name_for() == plain
    assert name_for(env={"PIN": "1234"}) != with_secret
