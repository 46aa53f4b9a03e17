#!/usr/bin/env bash
# ./run.sh [FOLDER --labels a,b,c] installs what is needed and runs `coldstart up`.
set -euo pipefail
here=$(dirname "$0")
"$here/install.sh" studio
exec "$here/.venv/bin/coldstart" up "$@"
