# One job, one check and one comment for each agent. Require each leg's check.
name: Agent evals

on:
  pull_request:
  merge_group:

permissions: {}

jobs:
  evals:
    name: evals (${{ matrix.name }})
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    strategy:
      # A cancelled leg would waste a run that is already paid for.
      fail-fast: false
      matrix:
        include:
          - name: Support
            agent: agent_support_example
          - name: Bookings
            agent: agent_bookings_example
    steps:
      - uses: OWNER/agent-eval-gate@main
        with:
          name: ${{ matrix.name }}
          platform: elevenlabs
          agent-id: ${{ matrix.agent }}
          api-key: ${{ secrets.ELEVENLABS_API_KEY }}
