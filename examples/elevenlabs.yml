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
      - uses: OWNER/agent-eval-gate@main
        with:
          platform: elevenlabs
          agent-id: agent_support_example
          instructions-file: agent/instructions.md
          paths: agent/**
          min-pass-rate: 70
          max-regressions: 0
          api-key: ${{ secrets.ELEVENLABS_API_KEY }}
