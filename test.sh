#!/usr/bin/env bash
# Installs what is needed, then runs the linter, the type checker and the tests.
# With arguments, runs only pytest, on those.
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

if [ $# -gt 0 ]; then exec .venv/bin/pytest "$@"; fi
.venv/bin/ruff check .
.venv/bin/ruff format --check .

# The tests on Label Studio mostly wait for it, so the rest runs beside them at low priority.
log=$(mktemp)
trap 'rm -f "$log"' EXIT
(
  nice -n 19 .venv/bin/mypy &&
    OMP_NUM_THREADS=1 nice -n 19 .venv/bin/pytest -p no:cacheprovider tests --ignore tests/live
) >"$log" 2>&1 &
status=0
.venv/bin/pytest tests/live || status=$?
wait $! || status=$?
cat "$log"
exit "$status"
