#!/usr/bin/env bash
# From a fresh clone: set up .venv, then run the tests (`./whodrove.sh test`) or pass the arguments to run.py.
set -euo pipefail
project=$(cd "$(dirname "$0")" && pwd)
python="$project/.venv/bin/python"

if ! cmp -s "$project/setup.cfg" "$project/.venv/installed.cfg"; then
  echo "Installing whodrove into $project/.venv" >&2
  python3 -m venv "$project/.venv"
  "$python" -m pip install -q -e "$project[test]"
  cp "$project/setup.cfg" "$project/.venv/installed.cfg"
fi

if [ "${1:-}" = test ]; then
  cd "$project"
  exec "$python" -m pytest "${@:2}"
fi
exec "$python" "$project/run.py" "$@"
