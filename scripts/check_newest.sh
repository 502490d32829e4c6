#!/usr/bin/env bash
# Runs the demo on the newest Python that pyproject.toml allows. micromamba fetches it, unless NEWEST_PYTHON names one.
set -euo pipefail
cd "$(dirname "$0")/.."
test -x .tools/bin/uv || make .tools/bin/uv

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [[ -z ${NEWEST_PYTHON:-} ]]; then
    command -v micromamba >/dev/null || { echo "Install micromamba, or set NEWEST_PYTHON to an interpreter." >&2; exit 1; }
    allowed=$(sed -n 's/^requires-python = "\(.*\)"$/\1/p' pyproject.toml)
    micromamba create --quiet --yes --no-pyc --prefix "$scratch/python" --channel conda-forge "python$allowed"
    NEWEST_PYTHON=$scratch/python/bin/python
fi

.tools/bin/uv venv --quiet --python "$NEWEST_PYTHON" "$scratch/venv"
.tools/bin/uv pip install --quiet --python "$scratch/venv" --constraint constraints.txt --editable .

unset "${!TRON@}" PYTHONPATH
PYTHONDONTWRITEBYTECODE= TRONPLAN_HOME=$scratch/home timeout 240 "$scratch/venv/bin/tronplan" demo | tee "$scratch/demo.txt" | tail -n 3
grep --quiet "Every figure is as predicted." "$scratch/demo.txt"
echo "The demo works on $("$NEWEST_PYTHON" --version)."
