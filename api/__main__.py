"""One API process."""

import argparse
import asyncio
import signal
import socket

from queueing.tuning import loading

with loading():
    import uvicorn

    from queueing import broker, logs, settings, tuning
    from queueing.api.app import create_app
    from queueing.api.backend import CONNECTIONS
    from queueing.api.heads import BoundedHeads
    from queueing.api.reachability import keep_contact
    from queueing.service.context import Service
    from queueing.store.database import Database
    from queueing.store.postgres import listener


def main() -> None:
    parser = argparse.ArgumentParser(prog="queueing api")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    arguments = parser.parse_args()

    logs.configure()
    with settings.exiting_if_unusable():
        database = Database(settings.required(settings.DATABASE_URL), CONNECTIONS)
        service = Service(database, broker.Nudger(settings.required(settings.REDIS_URL)))
        if listen_url := settings.listen_url():
            listener.check_url(listen_url)
    app = create_app(service, settings.required(settings.ADMIN_TOKEN))

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            # Only for as long as it accepts requests.
            contact = asyncio.create_task(keep_contact(app.state.backend))
            await super().main_loop()
            contact.cancel()

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.backend.watcher.close()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        host=arguments.host,
        port=arguments.port,
        http=BoundedHeads,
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
    tuning.tune()
    server.run()


main()
