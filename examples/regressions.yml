# Passing runs on main build a history. A pull request fails when a case that is steady there breaks.
name: Agent regressions

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

jobs:
  evals:
    runs-on: ubuntu-latest
    permissions:
      actions: read
      pull-requests: write
    steps:
      - id: gate
        uses: OWNER/agent-eval-gate@v1
        with:
          name: Support agent
          platform: chatvia
          base-url: https://chat.example.com
          agent-id: a3f9c2e17b4d08
          api-key: ${{ secrets.CHATVIA_API_KEY }}
          history-file: eval-history.json
          max-regressions: 0
          critical: |
            Refund window
            Never asks for *
      - if: github.event_name == 'push'
        uses: actions/upload-artifact@v7
        with:
          name: ${{ steps.gate.outputs.history-artifact }}
          path: eval-history.json
          overwrite: true
