# Tests the pull request's own instructions on Chatvia. The gate writes them to a second agent and runs its cases.
# That agent needs the word "staging" in its name, the live agent's model, sources and cases, and auto-run off.
name: Agent evals on staging

on:
  pull_request:
  merge_group:

permissions: {}

# All pull requests share the one agent, so they take turns. GitHub keeps only one run waiting in a group and
# cancels an earlier one; a cancelled check blocks the merge until it is re-run.
concurrency:
  group: staging-agent
  cancel-in-progress: false

env:
  CHATVIA_BASE_URL: https://chat.example.com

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
          platform: chatvia
          agent-id: a3f9c2e17b4d08 # Only read.
          staging-agent-id: b71e04c9d2a653 # Overwritten.
          api-key: ${{ secrets.CHATVIA_API_KEY }}
          instructions-file: agent/instructions.md
