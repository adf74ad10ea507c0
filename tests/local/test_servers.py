import os
import signal
import subprocess

import psycopg
import pytest
from redis import AuthenticationError, Redis

from queueing.local.child import Child, Program
from queueing.local.errors import CannotRun
from tests.support.servers import new_postgres, new_redis, running


def test_postgres_needs_its_password(postgres):
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(postgres.url(), password="wrong")
    with psycopg.connect(postgres.url()) as connection:
        assert connection.execute("SELECT DISTINCT auth_method FROM pg_hba_file_rules").fetchall() == [
            ("scram-sha-256",)
        ]
        assert connection.execute("SHOW listen_addresses").fetchone() == ("127.0.0.1",)
        assert connection.execute("SHOW server_encoding").fetchone() == ("UTF8",)


def test_redis_needs_its_password(redis):
    with pytest.raises(AuthenticationError), Redis("127.0.0.1", redis.port, retry=None) as stranger:
        stranger.ping()
    with Redis.from_url(redis.url()) as client:
        assert client.config_get("bind") == {"bind": "127.0.0.1"}


def test_postgres_keeps_its_data_through_a_crash_in_a_private_folder_with_a_long_odd_name(tmp_path):
    folder = tmp_path / ("données 'x' $y " + "z" * 120)
    folder.mkdir(mode=0o700)
    with running(new_postgres(folder)) as server:
        with psycopg.connect(server.url()) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 42 AS answer")
        server.kill()
        server.start()
        with psycopg.connect(server.url()) as connection:
            assert connection.execute("SELECT answer FROM kept").fetchone() == (42,)


def test_a_later_run_ends_what_an_earlier_one_left_even_if_frozen(tmp_path):
    with running(new_redis(tmp_path)) as left_behind:
        left_behind.send(signal.SIGSTOP)
        Child("redis", tmp_path).stop()
        assert left_behind.is_ready() is False


def test_a_stranger_with_a_recorded_pid_is_left_alone(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        child = Child("api", tmp_path)
        child.pid_file.write_text(str(stranger.pid))
        child.stop()
    assert stranger.returncode == 0


def test_a_child_that_fails_to_start_is_quoted(tmp_path):
    child = Program("api", tmp_path, ["sh", "-c", "echo no luck; exit 1"], os.environ, lambda: False)
    with pytest.raises(CannotRun, match=r"api did not start: no luck\. See .*api\.log"):
        child.start()


def test_a_large_log_is_set_aside(tmp_path):
    child = Child("api", tmp_path)
    child.log.write_bytes(b"x" * 17 * 2**20)
    child.trim_log()
    assert [path.stat().st_size for path in sorted(child.log.parent.iterdir())] == [0, 17 * 2**20]
