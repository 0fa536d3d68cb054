name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # The interoperability checks install Debian's PostgreSQL, Chromium and Go.
    container:
      image: rust:1.95-bookworm
      # The `hosts` step makes namespaces, which Docker forbids by default.
      options: --cap-add SYS_ADMIN --cap-add NET_ADMIN --security-opt apparmor=unconfined
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          apt-get update -qq && apt-get install -qq --yes python3-venv python3-dev
          rustup component add clippy rustfmt
      - run: bash .ci/run
