name: Agent evals
on: [pull_request, merge_group]
permissions:
  contents: read
  pull-requests: write
jobs:
  evals:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: actions/setup-node@v6
        with: {node-version: 24}
      - run: npm ci
      - uses: OWNER/agent-eval-gate/native@main
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        with:
          platform: promptfoo
          setup-command: npm ci
          min-pass-rate: 70
          max-regressions: 0
