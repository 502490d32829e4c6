#!/usr/bin/env bash
# Installs tronplan outside the checkout, from the wheel and from the last commit's git URL, and uses each as a newcomer would.
set -euo pipefail
cd "$(dirname "$0")/.."
test -x .tools/bin/uv || make .tools/bin/uv

root=$PWD
commit=$(git rev-parse HEAD)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

unset "${!TRON@}" PYTHONPATH PYTHONDONTWRITEBYTECODE VIRTUAL_ENV
export PATH=$root/.tools/bin:$PATH UV_PYTHON=$root/.tools/bin/python TRONPLAN_HOME=$scratch/home
cp constraints.txt "$scratch"
export UV_CONSTRAINT=constraints.txt # Relative, because uv splits this variable at spaces.

# By way of the source archive, so that a file which is missing from either is noticed.
uv build --quiet --out-dir "$scratch/dist"
git ls-files src | sed 's|^src/||' >"$scratch/sources"
cd "$scratch"

uv venv --quiet wheel
uv pip install --quiet --python wheel dist/*.whl
while read -r file; do
    compgen -G "wheel/lib/*/site-packages/$file" >/dev/null || { echo "The wheel lacks $file." >&2; exit 1; }
done <sources

wheel/bin/python "$root/scripts/use_install.py" "$scratch/wheel/bin/tronplan" "git+file://$root@$commit"
