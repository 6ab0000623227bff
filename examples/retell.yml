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
    steps:
      - uses: OWNER/agent-eval-gate@main
        with:
          platform: retell
          agent-id: agent_support_example
          min-pass-rate: 70
          max-regressions: 0
          history-branch: eval-history
          baseline-runs: 10
          api-key: ${{ secrets.RETELL_API_KEY }}
