#!/usr/bin/env bash
# Installs the project with the extras named in $1 into .venv, unless that is already done.
set -euo pipefail
cd "$(dirname "$0")"
stamp=".venv/installed-$1"
if [ "$(cat "$stamp" 2>/dev/null)" != "$(pwd && cksum <setup.cfg)" ]; then
  python=${PYTHON:-python3}
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    { echo "Python 3.11 or newer is needed. Name one in the PYTHON variable." >&2; exit 1; }
  echo "Installing into $PWD/.venv. The first time takes a few minutes." >&2
  [ -x .venv/bin/pip ] || "$python" -m venv .venv
  .venv/bin/python -m pip install --quiet --editable ".[$1]"
  (pwd && cksum <setup.cfg) >"$stamp"
fi
