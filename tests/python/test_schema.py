"""`retrystorm schema`, as an editor would use it. $RETRYSTORM names the binary."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from jsonschema.validators import validator_for

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("RETRYSTORM") or ROOT / "target/release/retrystorm").resolve()
SCENARIOS = sorted((ROOT / "scenarios").glob("*.toml"))

# Each line is valid once the misspelt key is put right.
MISSPELT = [
    ("trails = 10", "trails", "trials"),
    ("workload.cleints = 10", "cleints", "clients"),
    ('server.latancy = "1ms"', "latancy", "latency"),
    ('server.limit.requests = { brust = 5, rate = "1/s" }', "brust", "burst"),
    ("policy.mine.attemps = 3", "attemps", "attempts"),
    ('policy.mine.backoff = { base = "1s", jiter = "full" }', "jiter", "jitter"),
]


@pytest.fixture(scope="module")
def schema():
    return json.loads(subprocess.check_output([BINARY, "schema"]))


@pytest.fixture(scope="module")
def problems(schema):
    validator = validator_for(schema)(schema)
    return lambda text: [f"{e.json_path}: {e.message}" for e in validator.iter_errors(tomllib.loads(text))]


def test_is_valid_in_the_dialect_that_it_names(schema):
    dialect = validator_for(schema, default=None)
    assert dialect is not None
    dialect.check_schema(schema)


def test_accepts_every_shipped_scenario(problems):
    assert SCENARIOS
    found = {file.name: problems(file.read_text(encoding="utf-8")) for file in SCENARIOS}
    assert {name: errors for name, errors in found.items() if errors} == {}


def test_accepts_the_file_that_init_writes(problems, tmp_path):
    file = tmp_path / "mine.toml"
    subprocess.run([BINARY, "init", file], check=True)
    assert problems(file.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(("line", "wrong", "right"), MISSPELT, ids=[wrong for _, wrong, _ in MISSPELT])
def test_rejects_a_misspelt_key(problems, line, wrong, right):
    assert problems(line) != []
    assert problems(line.replace(wrong, right)) == []
