"""The job's process: reads its order from the worker, and dies with the worker."""

import importlib
import logging
import os
import signal
import sys
import traceback

from coldstart.errors import ColdStartError
from coldstart_ls.errors import describe, without_secrets
from coldstart_ls.job.order import Order
from coldstart_ls.job.reporter import Notices, Reporter
from coldstart_ls.job.work import fulfil
from coldstart_ls.lifeline import end_with_parent
from coldstart_ls.store import ProjectStore


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the worker's to handle.
    if "--early" in sys.argv:
        importlib.import_module("coldstart.features.maker")
    if hasattr(os, "nice"):
        os.nice(10)
    if not (line := sys.stdin.buffer.readline()):
        return 0
    order = Order.model_validate_json(line)
    end_with_parent()
    store = ProjectStore(order.root)
    with store.lock("job"):
        reporter = Reporter(store.report_file, {source.key for source in order.sources})
        for package in ("coldstart", "coldstart_ls"):
            logging.getLogger(package).addHandler(Notices(reporter))
        try:
            fulfil(order, store, reporter)
        except Exception as error:
            if not isinstance(error, ColdStartError | OSError):
                print(without_secrets(traceback.format_exc()), file=sys.stderr)
            reporter.end(describe(error))
            return 1
        reporter.end()
    return 0


try:
    code = main()
except OSError as unreported:  # With the disk full, only the exit code is left to say so.
    code = unreported.errno or 1
os._exit(code)  # Not sys.exit, which would wait for every queued download.
