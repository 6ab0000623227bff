# Tests the pull request's own prompt beside the base's. Nothing is written to the agent, and no history is needed.
name: Agent evals

on:
  pull_request:
  merge_group:

permissions: {}

jobs:
  evals:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/agent-eval-gate@main
        with:
          platform: elevenlabs
          agent-id: agent_support_example
          api-key: ${{ secrets.ELEVENLABS_API_KEY }}
          instructions-file: agent/instructions.md
          paths: agent/**
          # Real agents are flaky, so the threshold is only a floor, and single cases are left to `max-regressions`.
          min-pass-rate: 70
          max-regressions: 0
          confirm-runs: 4
