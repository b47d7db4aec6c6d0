"""A model server for the trial. Its reply follows from the seed, and it prints each one's name."""

import json
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LATENCY_SECONDS = 0.25


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        number = re.findall(r"\d+", request["messages"][-1]["content"])[0]
        sign = "-" if request["seed"] % 3 == 0 else "+"
        code = f"```python\ndef add(x):\n    return x {sign} {number}\n```"
        choice = {"message": {"content": code}, "finish_reason": "stop"}
        body = {"choices": [choice], "usage": {"prompt_tokens": 40, "completion_tokens": 20}}
        sys.stdout.write(f"{number} {request['seed']}\n")
        sys.stdout.flush()
        time.sleep(LATENCY_SECONDS)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 256
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Model).serve_forever()
