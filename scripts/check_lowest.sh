#!/usr/bin/env bash
# Installs the lowest version that pyproject.toml allows of each dependency, and tries a little of everything:
# a cron order with seconds, MCP, notices and metrics (test_surface.py), the demo, a keystore, a workbook and the page.
set -euo pipefail
cd "$(dirname "$0")/.."
test -x .tools/bin/uv || make .tools/bin/uv

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

grep -E '^(pytest|pytest-timeout|playwright)==' constraints.txt >"$scratch/tools.txt"
.tools/bin/uv venv --quiet --python .tools/bin/python "$scratch/venv"
.tools/bin/uv pip install --quiet --python "$scratch/venv" --resolution lowest-direct --editable . --requirement "$scratch/tools.txt"

PYTHONDONTWRITEBYTECODE= "$scratch/venv/bin/pytest" --quiet -p no:cacheprovider --basetemp "$scratch/tests" \
    tests/release/test_surface.py \
    tests/cli/test_demo.py::test_the_demo_needs_nothing_of_the_users_and_leaves_nothing \
    tests/cli/test_wallet.py::test_a_key_typed_in_is_never_shown_and_pays_after_its_passphrase \
    tests/intent/test_table_workbook.py::test_a_workbook_gives_the_same_intent_as_its_text \
    tests/web/test_plans.py::test_the_review_shows_the_effects_however_the_steps_spell_them
