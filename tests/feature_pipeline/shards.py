"""Parquet shards written by the real `datasets` library, and a stand-in for the hub on loopback."""

import json
import random
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import datasets
import pyarrow as pa

ADDRESS = "hf://someone/voices"
CONVERTED = "refs/convert/parquet"
COMMITS = {"main": "a" * 40, CONVERTED: "b" * 40}
AUDIO = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def write_shard(path, /, files, labels, names=("real", "fake"), group_rows=4, **columns):
    """`files` are (name, bytes)."""
    audio = pa.array([{"bytes": content, "path": name} for name, content in files], AUDIO)
    table = pa.table({"audio": audio, "label": labels, **columns})
    features = datasets.Features.from_arrow_schema(table.schema)
    features["audio"] = datasets.Audio(decode=False)
    if names:
        features["label"] = datasets.ClassLabel(names=list(names))
    path.parent.mkdir(parents=True, exist_ok=True)
    datasets.Dataset(table, datasets.DatasetInfo(features=features)).to_parquet(path, batch_size=group_rows)
    return path


def noise(count, first=0, size=100):
    return [(f"/home/maker/{n}.wav", random.Random(n).randbytes(size)) for n in range(first, first + count)]


@contextmanager
def serve_hub(folder):
    """Serves `root` as a data set and `converted` as the hub's copy of it, and redirects downloads as the hub does.

    `fault` gets each request's path, and may return a status and headers to answer with.
    """
    state = SimpleNamespace(root=folder / "main", converted=folder / "converted", card={}, ranges=True)
    state.sent, state.requests, state.fault = 0, [], lambda path: None
    roots = {COMMITS["main"]: state.root, COMMITS[CONVERTED]: state.converted}

    def entries(root, pattern):
        return [(str(file.relative_to(root)), file.stat().st_size) for file in root.glob(pattern) if file.is_file()]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            state.requests.append(path)
            if fault := state.fault(path):
                return self.reply(fault[0], b"", fault[1])
            if info := re.fullmatch(r"/api/datasets/someone/voices(?:/revision/(.+))?", path):
                commit = COMMITS.get(info[1] or "main", info[1])
                if commit not in roots or (commit != COMMITS["main"] and not roots[commit].exists()):
                    return self.reply(404, b"", {"X-Error-Code": "RevisionNotFound"})
                siblings = [{"rfilename": name, "size": size} for name, size in entries(roots[commit], "**/*")]
                card = state.card if commit == COMMITS["main"] else None
                about = {"id": "someone/voices", "sha": commit, "siblings": siblings, "cardData": card}
                return self.reply(200, json.dumps(about).encode())
            if tree := re.fullmatch(r"/api/datasets/someone/voices/tree/(\w{40})/?", path):
                files = [{"type": "file", "oid": "0", "path": n, "size": s} for n, s in entries(roots[tree[1]], "*")]
                return self.reply(200, json.dumps(files).encode())
            if file := re.fullmatch(r"/datasets/someone/voices/resolve/(\w{40})/(.+)", path):
                if not (roots[file[1]] / file[2]).is_file():
                    return self.reply(404, b"", {"X-Error-Code": "EntryNotFound"})
                return self.reply(302, b"", {"Location": "/storage/" + self.path.partition("/resolve/")[2]})
            if not (file := re.fullmatch(r"/storage/(\w{40})/(.+)", path)):
                return self.reply(401, b"", {"X-Error-Code": "RepoNotFound"})
            with open(roots[file[1]] / file[2], "rb") as content:
                if not (state.ranges and self.headers["Range"]):
                    return self.reply(200, content.read())
                first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
                content.seek(first)
                return self.reply(206, content.read(last + 1 - first))

        def reply(self, status, body, headers=None):
            state.sent += len(body)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **(headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        state.endpoint = f"http://127.0.0.1:{server.server_port}"
        try:
            yield state
        finally:
            server.shutdown()
