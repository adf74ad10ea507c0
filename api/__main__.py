"""One API process."""

import argparse
import asyncio
import logging
import os
import signal
import socket
from functools import partial
from pathlib import Path

from queueing.tuning import loading

with loading():
    import uvicorn

    from queueing import broker, logs, settings, tls, tuning
    from queueing.api import open_files
    from queueing.api.accepting import more_listeners
    from queueing.api.app import create_app
    from queueing.api.backend import CONNECTIONS
    from queueing.api.closing import keep_ending_closed
    from queueing.api.heads import BoundedHeads
    from queueing.api.reachability import keep_contact
    from queueing.listening import LOOPBACK, Listening
    from queueing.service.context import Service
    from queueing.store.database import Database
    from queueing.store.postgres import listener


def main() -> None:
    parser = argparse.ArgumentParser(prog="queueing api")
    parser.add_argument("--host", default=LOOPBACK)
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--local-port", type=int)
    parser.add_argument("--tls-cert", type=Path)
    parser.add_argument("--tls-key", type=Path)
    arguments = parser.parse_args()

    logs.configure()
    with settings.exiting_if_unusable():
        certificate = tls.Files(arguments.tls_cert, arguments.tls_key).load()
        database = Database(settings.required(settings.DATABASE_URL), CONNECTIONS)
        service = Service(database, broker.Nudger(settings.required(settings.REDIS_URL)))
        if listen_url := settings.listen_url():
            listener.check_url(listen_url)
    app = create_app(service, settings.required(settings.ADMIN_TOKEN))

    for caution in Listening(arguments.host, certificate).cautions():
        logging.getLogger("queueing.api").warning("%s", caution)
    local = _bound(arguments.local_port) if arguments.local_port else None

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if not self.started:
                return
            protocol = partial(BoundedHeads, self.config, self.server_state, self.lifespan.state)
            self.servers += await more_listeners(self.servers, protocol, self.config.ssl, self.config.backlog)
            if local:
                # Uvicorn has TLS on all of its sockets or on none. It does close this one with the others.
                loop = asyncio.get_running_loop()
                self.servers.append(await loop.create_server(protocol, sock=local, backlog=self.config.backlog))

        async def main_loop(self) -> None:
            # Only for as long as it accepts requests.
            contact = asyncio.create_task(keep_contact(app.state.backend))
            await super().main_loop()
            contact.cancel()

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.backend.watcher.close()
            ending = asyncio.create_task(keep_ending_closed(self.server_state.connections if certificate else ()))
            await super().shutdown(sockets)
            ending.cancel()

    config = uvicorn.Config(
        app,
        host=arguments.host,
        port=arguments.port,
        http=BoundedHeads,
        ssl_context_factory=(lambda *_: certificate.context) if certificate else None,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=15,
    )
    server = Server(config)
    # Once it has drained, uvicorn raises the signal again, which by default would make a clean stop look like a crash.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    database.watchdog.start()
    open_files.raise_limit()
    tuning.tune()
    server.run()


def _bound(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise SystemExit(
            f"Cannot listen on {LOOPBACK}:{port}: {os.strerror(error.errno or 0)}. Choose another --local-port."
        ) from None


main()
