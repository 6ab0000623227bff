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
          platform: responsecx
          agent-id: 3fa85f64-5717-4562-b3fc-2c963f66afa6
          min-pass-rate: 70
          max-regressions: 0
          history-branch: eval-history
          baseline-runs: 10
          api-key: ${{ secrets.RESPONSECX_API_KEY }}
