# Starts the pull request's own Mastra server in the job and gates it, so the prompt, the tools and the scorers are
# all this commit's.
name: Agent evals on Mastra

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
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - name: Build the server
        run: npm ci && npx --no-install mastra build
      - name: Start the server
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          PORT: 4111
        run: |
          node .mastra/output/index.mjs > "$RUNNER_TEMP/mastra.log" 2>&1 &
          curl --silent --show-error --fail --retry 60 --retry-delay 1 --retry-all-errors http://localhost:4111/health
      # A new server has no datasets. The file holds
      # {"items": [{"input": "...", "groundTruth": "...", "metadata": {"name": "..."}}]}.
      - name: Load the cases
        env:
          API: http://localhost:4111/api
        shell: bash
        run: |
          id=$(curl --silent --show-error --fail --json '{"name": "Support"}' "$API/datasets" | jq --raw-output .id)
          curl --silent --show-error --fail --output /dev/null --json @evals/cases.json "$API/datasets/$id/items/batch"
      # The native action runs on the runner itself. In the container action, localhost would be the container.
      - uses: OWNER/agent-eval-gate/native@main
        with:
          platform: mastra
          base-url: http://localhost:4111
          agent-id: support-agent
          suite-id: Support
          pass-when: |
            accuracy >= 0.8
            toxicity <= 0.1
          instructions-file: agent/instructions.md
