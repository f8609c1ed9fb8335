"""Whether this process got SIGTERM. Unlike Ctrl-C, that leaves the calls in flight some seconds to finish."""

import threading

asked = threading.Event()
