# Tests the pull request's own instructions, by deploying them to a staging agent first.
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
  STAGING_AGENT: b71e04c9d2a653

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
      - name: Deploy the instructions
        env:
          KEY: ${{ secrets.CHATVIA_API_KEY }}
        run: |
          jq --null-input --rawfile text agent/instructions.md '{system_instructions: $text}' > "$RUNNER_TEMP/body"
          curl --silent --show-error --fail --output /dev/null --request PATCH --json "@$RUNNER_TEMP/body" \
            --header "Authorization: Bearer $KEY" "$CHATVIA_BASE_URL/api/v1/agents/$STAGING_AGENT"
      - uses: OWNER/agent-eval-gate@v1
        with:
          platform: chatvia
          agent-id: ${{ env.STAGING_AGENT }}
          api-key: ${{ secrets.CHATVIA_API_KEY }}
          instructions-file: agent/instructions.md
