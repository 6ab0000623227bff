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
      - uses: actions/setup-python@v6
        with: {python-version: '3.13'}
      - run: python -m venv .venv && .venv/bin/pip install -r requirements.txt pytest
      - uses: OWNER/agent-eval-gate/native@main
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        with:
          platform: pytest
          command: .venv/bin/python -m pytest evals
          setup-command: python -m venv .venv && .venv/bin/pip install -r requirements.txt pytest
          min-pass-rate: 70
          max-regressions: 0
