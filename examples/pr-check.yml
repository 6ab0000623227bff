# A required check of the deployed agent. The workflow has no path filter and no `if:`, since a filtered workflow
# leaves the check pending for ever, and GitHub counts a skipped job as passed. The gate's own `paths` is safe.
name: Agent evals

on:
  pull_request:
  merge_group:

permissions: {}

jobs:
  evals:
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: OWNER/agent-eval-gate@main
        with:
          platform: chatvia
          base-url: https://chat.example.com
          agent-id: a3f9c2e17b4d08
          api-key: ${{ secrets.CHATVIA_API_KEY }}
          min-pass-rate: 90
