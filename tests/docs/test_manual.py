"""The examples in the README and the manual are run, and what they name exists."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest
from typer.core import TyperGroup

import tronplan
from tests.support.deposits import PHRASE, deposits_table
from tronplan.cli import main
from tronplan.cli.app import build_command
from tronplan.config.loading import load_config
from tronplan.config.sandbox_accounts import account_key
from tronplan.intent.parse import IntentRequest
from tronplan.operations.service import Service

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCHEMA = json.loads((ROOT / "docs/intent.schema.json").read_text())


def blocks(language, keep=lambda text: True):
    return [
        pytest.param(match[1], id=f"{page.name}:{match.string.count(chr(10), 0, match.start()) + 1}")
        for page in PAGES
        if page.name not in ("processor.md", "treasury.md")  # Each builds on its earlier blocks, in a test of its own.
        for match in re.finditer(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)
        if keep(match[1])
    ]


def has(*fields):
    return lambda text: not json.loads(text).keys().isdisjoint(fields)


def test_the_published_schema_is_the_current_one():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert IntentRequest.json_schema().items() <= SCHEMA.items(), "run `make schema`"


@pytest.mark.parametrize("text", blocks("json", has("steps")))
def test_an_intent_fits_the_schema_and_is_ready(client, text):
    jsonschema.validate(json.loads(text), SCHEMA)
    plan = client.simulate(json.loads(text))
    assert (plan.status, plan.message) == ("ready_to_execute", None)


@pytest.mark.parametrize("text", blocks("json", has("trigger", "monitor_type")))
def test_a_rule_can_be_created(stage, text):
    channel = f'webhook = "{stage.url}/unused"\nsecret_env = "TRON_PRIVATE_KEY"\n'
    stage.configure(f"[channels.ops]\n{channel}[channels.books]\n{channel}{deposits_table(10)}")
    rule = json.loads(text)
    with stage.client() as client:
        create = client.create_monitor if "monitor_type" in rule else client.create_standing_order
        assert create(rule).status == "active"


@pytest.mark.parametrize("text", blocks("toml", lambda text: not text.startswith("[project")))
def test_a_configuration_loads(tmp_path, text):
    variables = re.findall(r'key_env = "(\w+)"', text)
    keys = {name: account_key(index).hex() for index, name in enumerate(variables)}
    keys |= dict.fromkeys(re.findall(r'mnemonic_env = "(\w+)"', text), PHRASE)
    config = load_config(tomllib.loads(text), {"TRONPLAN_HOME": str(tmp_path), **keys})
    runtime = Service(config).runtime  # Reads the policy and the wallets. It is never entered, so nothing is asked.
    assert runtime.network_name == tomllib.loads(text).get("network", "sandbox")


@pytest.mark.parametrize("text", blocks("python", lambda text: "import tronplan\n" in text))
def test_a_program_runs(stage, text):
    finished = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True, cwd=ROOT)
    assert (finished.returncode, finished.stderr) == (0, "")


@pytest.mark.parametrize("text", blocks("sh", lambda text: re.search(r"^\S*tronplan ", text, re.M)))
def test_commands_and_flags_exist(text):
    for line in re.findall(r"^\S*tronplan (.*)", text.replace("\\\n", " "), re.M):
        words, command = shlex.split(line, comments=True), build_command()
        while isinstance(command, TyperGroup):
            command = command.commands[words.pop(0)]
        flags = {flag for parameter in command.params for flag in [*parameter.opts, *parameter.secondary_opts]}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= flags, line
        assert all((ROOT / word).exists() for word in words if word.startswith("examples/")), line


@pytest.mark.parametrize("path", sorted((ROOT / "examples").iterdir()), ids=lambda path: path.name)
def test_an_example_file_runs(stage, capsys, path):
    assert main(["execute", str(path), "--yes", "--json"]) == 0
    run = tronplan.ExecutionResult.model_validate_json(capsys.readouterr().out)
    assert all(stage.chain.receipt(step.tx_hash).succeeded for step in run.execution.steps)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = target.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], target


def test_the_architecture_names_every_folder_and_only_files_that_exist():
    named = set(re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text()))
    places = (ROOT, ROOT / "src/tronplan", ROOT / "src/tronplan/actions")
    assert {name for name in named if not any((place / name).exists() for place in places)} == {"cache/"}  # Of data.
    assert {f"{path.parent.name}/" for path in ROOT.glob("src/tronplan/*/__init__.py")} <= named


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_error_code_is_explained():
    source = "\n".join(
        path.read_text() for path in (ROOT / "src/tronplan").rglob("*.py") if "sandbox" not in path.parts
    )
    raised = set(re.findall(r'(?:\bcode ?= ?|_code = |\berror=|StepFailed\(\s*|_failed\(number, )"([A-Z_]+)"', source))
    assert len(raised) > 25
    assert raised - set(re.findall(r"`([A-Z_]+)`", (ROOT / "docs/errors.md").read_text())) == {
        "REPEATED_PLAN"
    }  # A hazard.
