"""A webhook that hands out pretend machines: replace `Cloud` with your provider's API.

    WEBHOOK_SECRET=whsec_... python provisioner.py --port 9000

It needs only the standard library. docs/how-to/webhooks.md describes the calls.
"""

import argparse
import base64
import hmac
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BOOT_SECONDS = {"spot": 0.2, "on-demand": 1.0}
OLDEST_CALL_SECONDS = 300


class Cloud:
    """Calls may be repeated, so both methods are keyed by the reservation, and safe to repeat."""

    def __init__(self):
        self.lock = threading.Lock()
        self.machines = {}
        self.released = set()

    def provision(self, call):
        time.sleep(BOOT_SECONDS.get(call["flavor"], 0))
        with self.lock:
            # A call that timed out can still be running here when its release arrives.
            if call["reservation"] in self.released:
                return {"state": "Retry", "message": "already released"}
            if call["reservation"] not in self.machines:
                self.machines[call["reservation"]] = f"i-{call['reservation']}"
                print(f"started i-{call['reservation']} on {call['flavor']} for {call['name']}", flush=True)
            return {"state": "Ready", "output": {"instance": self.machines[call["reservation"]]}}

    def release(self, call):
        with self.lock:
            self.released.add(call["reservation"])
            machine = self.machines.pop(call["reservation"], "nothing")
            print(f"stopped {machine} on {call['flavor']} ({call['reason']})", flush=True)
        return {}


def is_signed(key, headers, body):
    id, timestamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
    if not timestamp.isdecimal() or abs(time.time() - int(timestamp)) > OLDEST_CALL_SECONDS:
        return False
    expected = b"v1," + base64.b64encode(hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256"))
    return any(hmac.compare_digest(expected, each) for each in headers.get("webhook-signature", "").encode().split())


def serve(port, secret):
    key, cloud = base64.b64decode(secret.removeprefix("whsec_")), Cloud()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(min(int(self.headers.get("content-length", 0)), 1 << 20))
            if not is_signed(key, self.headers, body):
                self.send_error(401, "The signature does not match WEBHOOK_SECRET")
                return
            call = json.loads(body)
            answer = json.dumps(cloud.provision(call) if call["action"] == "provision" else cloud.release(call))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer.encode())

        def log_request(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="An example provisioner for queueing's webhook checks.")
    parser.add_argument("--port", type=int, default=9000)
    if "WEBHOOK_SECRET" not in os.environ:
        parser.error("set WEBHOOK_SECRET to the secret of the AdmissionCheck")
    serve(parser.parse_args().port, os.environ["WEBHOOK_SECRET"])
