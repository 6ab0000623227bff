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
      - name: Install micromamba, act, actionlint, zizmor and npm
        env:
          RELEASE: https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0
          SHA256: 8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd
        run: |
          cd "$RUNNER_TEMP"
          curl --fail --silent --show-error --location --retry 3 --remote-name "$RELEASE/micromamba-linux-64.tar.bz2"
          sha256sum --check <<< "$SHA256  micromamba-linux-64.tar.bz2"
          tar --extract --file micromamba-linux-64.tar.bz2 bin/micromamba
          bin/micromamba create --yes --quiet --prefix "$RUNNER_TEMP/tools" \
            --override-channels --channel conda-forge act actionlint zizmor nodejs
          docker pull python:3.13-slim
      - name: Run every check
        run: PATH="$PATH:$RUNNER_TEMP/bin:$RUNNER_TEMP/tools/bin" bash .ci/run
