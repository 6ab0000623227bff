# Runs on main build a history. A pull request fails when it breaks a case that works there.
name: Agent regressions

on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  # Artifacts expire, after 90 days by default. One run a month keeps the history of a quiet repository.
  schedule:
    - cron: "17 5 1 * *"
  workflow_dispatch:

permissions: {}

jobs:
  evals:
    runs-on: ubuntu-latest
    permissions:
      actions: read
      pull-requests: write
    steps:
      - id: gate
        uses: OWNER/agent-eval-gate@main
        with:
          name: Support agent
          platform: chatvia
          base-url: https://chat.example.com
          agent-id: a3f9c2e17b4d08
          api-key: ${{ secrets.CHATVIA_API_KEY }}
          history-file: eval-history.json
          # The first job on main pays for this many runs, and so does the first after an expiry.
          baseline-runs: 10
          max-regressions: 0
          critical: |
            Refund window
            Never asks for *
      # Red runs are evidence too. The gate writes no history in a pull request.
      - if: ${{ !cancelled() && github.event_name != 'pull_request' && github.event_name != 'merge_group' }}
        uses: actions/upload-artifact@v7
        with:
          name: ${{ steps.gate.outputs.history-artifact }}
          path: eval-history.json
          if-no-files-found: ignore
          overwrite: true
