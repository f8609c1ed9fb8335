"""The program that serves one model, started by `server_process`.

It reads one line of JSON on standard input, writes its address on standard output, and lives until that input closes.
It imports nothing from Hemicycle, so that it starts fast and can be run by its path.
"""

import json
import os
import sys
import threading
from typing import Any


def _exit_with_parent() -> None:
    # The pipe closes however the parent ends, SIGKILL included.
    while os.read(0, 1):
        pass
    os._exit(0)


def _start_server(order: dict[str, Any]) -> Any:
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = order["path"]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [order["api_key"]]
    params.ui = False
    params.endpoint_slots = False
    params.n_ctx = order["context_window"] * order["slots"]
    params.n_parallel = order["slots"]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = order["threads"]
    # The server notices an abandoned call only between batches, and larger ones are no faster on a CPU.
    params.n_batch = params.n_ubatch = 128
    # The last prompt stays cached anyway; keeping older ones would take up to 8 GB that `memory` does not count.
    params.cache_ram_mib = 0
    # A reply's grammar leaves no room for a model that thinks first, as SmolLM3 does unless it is told otherwise.
    params.default_template_kwargs = {"enable_thinking": "false"}
    params.fit_params = False
    params.warmup = False
    # The weights are repacked for the processor, so mapping the file as well would hold them twice.
    params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    return xllamacpp.Server(params)


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # llama.cpp logs to standard output too, which must carry only the address.
    to_parent = os.dup(1)
    os.dup2(2, 1)
    server = _start_server(order)
    os.write(to_parent, f"{server.listening_address}\n".encode())
    threading.Event().wait()


if __name__ == "__main__":
    main()
