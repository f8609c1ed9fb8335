"""A pull request's reviews and comments, as GitHub serves them. It refuses a line that is outside the diff."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "made-up-github-token"
PULL = "/repos/acme/shop/pulls/7/"


class GitHub:
    def __init__(self):
        self.url, self.diff, self.head = "", "", ""
        self.reviews, self.comments, self.refused = [], [], 0

    def hunks(self):
        for file in self.diff.split("diff --git ")[1:]:
            path = re.search(r"(?m)^\+\+\+ b/(.*?)\t?$", file)[1]
            for found in re.finditer(r"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", file):
                old, removed, new, added = (int(number or 1) for number in found.groups())
                yield path, {"LEFT": range(old, old + removed), "RIGHT": range(new, new + added)}

    def takes(self, comment):
        first = comment.get("start_line", comment["line"])
        if "start_line" in comment and not (first < comment["line"] and comment.get("start_side") == comment["side"]):
            return False
        lines = (sides[comment["side"]] for path, sides in self.hunks() if path == comment["path"])
        return any(first in one and comment["line"] in one for one in lines)

    def review(self, body):
        texts = [body["body"], *(comment["body"] for comment in body["comments"])]
        well_formed = (body["commit_id"], body["event"]) == (self.head, "COMMENT") and max(map(len, texts)) <= 65_536
        if not (well_formed and all(map(self.takes, body["comments"]))):
            self.refused += 1
            return 422, {"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]}
        self.reviews.append({"body": body["body"]})
        self.comments += body["comments"]
        return 200, {"id": len(self.reviews)}


@contextmanager
def serving_github():
    github = GitHub()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            page, size = (int(parse_qs(address.query)[name][0]) for name in ("page", "per_page"))
            posts = {f"{PULL}comments": github.comments, f"{PULL}reviews": github.reviews}[address.path]
            self.reply(lambda: (200, posts[(page - 1) * size : page * size]))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.reply(lambda: github.review(body) if self.path == f"{PULL}reviews" else (404, {}))

        def reply(self, work):
            known = self.headers["Authorization"] == f"Bearer {TOKEN}"
            status, body = work() if known else (401, {"message": "Bad credentials"})
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        github.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield github
        server.shutdown()
