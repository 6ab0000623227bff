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
          platform: vapi
          agent-id: 7c9e6679-7425-40de-944b-e07fc1f90ae7
          suite-id: 16fd2706-8baf-433b-82eb-8c7fada847da
          instructions-file: agent/instructions.md
          paths: agent/**
          min-pass-rate: 70
          max-regressions: 0
          api-key: ${{ secrets.VAPI_API_KEY }}
