# Nothing is released unless the agent passes, and what is released is exactly what passed.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  evals:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      agent-version: ${{ steps.gate.outputs.agent-version }}
      tested: ${{ steps.gate.outputs.tested }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: gate
        uses: OWNER/agent-eval-gate@main
        with:
          platform: retell
          agent-id: agent_support_example
          api-key: ${{ secrets.RETELL_API_KEY }}
          # The gate looks this up once, and checks that the version has this tag's prompt.
          agent-version: latest
          instructions-file: agent/instructions.md
          min-pass-rate: 95
          comment-mode: never
          json-report: eval-report.json
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: eval-report
          path: eval-report.json

  release:
    needs: evals
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # deploy.sh is your own. It gets the version's number, since "latest" may have moved on by now.
      - env:
          AGENT_VERSION: ${{ needs.evals.outputs.agent-version }}
          TESTED: ${{ needs.evals.outputs.tested }}
        run: |
          echo "$TESTED  agent/instructions.md" | sha256sum --check
          ./deploy.sh "$AGENT_VERSION"
