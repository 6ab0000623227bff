name: CI

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install act, actionlint and zizmor
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/tools" \
            --override-channels --channel conda-forge act actionlint zizmor
          docker pull python:3.13-slim
      - name: Run every check
        run: PATH="$PATH:$RUNNER_TEMP/tools/bin" bash .ci/run
