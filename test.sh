#!/usr/bin/env bash
# Installs what is needed, then runs the linter, the type checker and the tests.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"
./install.sh studio,dev

if ! command -v "${CHROMIUM:-chromium}" >/dev/null; then
  if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq && apt-get install -y -qq chromium >/dev/null
  else
    .venv/bin/playwright install chromium
  fi
fi
# label-studio-ml pins an old Flask, so it is installed apart and put in front for its one test.
if [ ! -d .venv/ml-sdk/label_studio_ml ]; then
  .venv/bin/python -m pip install --quiet --no-warn-conflicts --target .venv/ml-sdk label-studio-ml redis rq
fi

.venv/bin/ruff check .
.venv/bin/ruff format --check .
.venv/bin/mypy
.venv/bin/pytest "$@"
