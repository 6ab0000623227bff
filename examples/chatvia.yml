name: Agent evals
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
jobs:
  evals:
    runs-on: ubuntu-latest
    concurrency:
      group: staging-agent
      queue: max
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: OWNER/agent-eval-gate@main
        with:
          platform: chatvia
          base-url: https://chat.example.com
          agent-id: a3f9c2e17b4d08
          staging-agent-id: b71e04c9d2a653
          instructions-file: agent/instructions.md
          paths: agent/**
          min-pass-rate: 70
          max-regressions: 0
          history-branch: eval-history
          baseline-runs: 10
          api-key: ${{ secrets.CHATVIA_API_KEY }}
