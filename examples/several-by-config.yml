# Several agents in one step: one comment and one verdict. Copy config/evals.yml to .github/evals.yml.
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
          config: .github/evals.yml
        env:
          CHATVIA_BASE_URL: https://chat.example.com
          CHATVIA_API_KEY: ${{ secrets.CHATVIA_API_KEY }}
          VAPI_API_KEY: ${{ secrets.VAPI_API_KEY }}
