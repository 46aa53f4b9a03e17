"""The entry point for `label-studio-ml start ml_backend`, or for a WSGI server with one process."""

import argparse
import sys

import waitress
from label_studio_ml.api import init_app

from coldstart.errors import ColdStartError
from coldstart_ls.access import check_host
from coldstart_ls.ml_sdk import ColdStartModel, service
from coldstart_ls.server.app import THREADS

app = init_app(model_class=ColdStartModel)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("-p", "--port", type=int, default=9090)
    arguments = parser.parse_args()
    try:
        check_host(service().context, arguments.host)
    except ColdStartError as error:
        sys.exit(f"Error: {error}")
    print(f"Backend and dashboard on http://{arguments.host}:{arguments.port}", flush=True)
    waitress.serve(app, host=arguments.host, port=arguments.port, threads=THREADS)
