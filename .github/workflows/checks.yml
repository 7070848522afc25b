# The quick checks on a pull request, and all of them on main.
name: checks

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  quick:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: .ci/run quick

  all:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    # Debian, since Ubuntu's chromium package is only a launcher for a snap.
    container: rust:1.95-trixie
    steps:
      - uses: actions/checkout@v5
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends nodejs npm python3-dev python3-venv
      - run: rustup component add clippy rustfmt
      - run: .ci/run
