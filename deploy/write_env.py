"""Adds the secrets that docker-compose.yml needs to a .env file. What is already there stays."""

import re
import secrets
import sys
from pathlib import Path

SECRETS = (
    "POSTGRES_PASSWORD",
    "REDIS_PASSWORD",
    "QUEUEING_ADMIN_TOKEN",
    "QUEUEING_DASHBOARD_PASSWORD",
    "GRAFANA_ADMIN_PASSWORD",
    "GRAFANA_SECRET_KEY",
)


def complete(path: Path) -> None:
    path.touch(mode=0o600)
    path.chmod(0o600)
    text = path.read_text(encoding="utf-8-sig")
    missing = [name for name in SECRETS if not re.search(rf"^\s*(export\s+)?{name}[ \t]*[=:][ \t]*\S", text, re.M)]
    if missing:
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" if text and not text.endswith("\n") else "")
            file.writelines(f"{name}={secrets.token_hex(24)}\n" for name in missing)
        print(f"Wrote {', '.join(missing)} to {path}.")


if __name__ == "__main__":
    complete(Path(sys.argv[1]))
