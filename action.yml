# Written by `make generate` from the settings' declarations. Edit those, or tools/generate.py.
name: Agent Eval Gate
description: Run an AI agent's eval suite on a pull request, and fail if too few cases pass or the change breaks one.
branding:
  icon: check-circle
  color: green
inputs:
  platform:
    description: Required. One of `promptfoo`, `pytest`, `command`, `chatvia`, `responsecx`, `elevenlabs`, `retell`,
      `vapi`, `mastra`.
  agent-id:
    description: The agent. Required on a hosted platform.
  name:
    description: Title of the report, and the identity of its comment. Unset, it is the platform and agent id.
  run-id:
    description: Judge this existing run and start nothing. Not on ResponseCX.
  fail-fast:
    description: 'Stop waiting once the verdict is certain to be fail. Not on ResponseCX. Default: `false`.'
  instructions-file:
    description: The prompt to test. It is sent with the run where the platform allows, written to `staging-agent-id`
      where that is set, and otherwise compared with the live agent. Not on ResponseCX.
  agent-file:
    description: 'ElevenLabs and Vapi: the agent''s whole configuration, in JSON or YAML, sent with the run. `instructions-file`
      may replace its prompt.'
  base-file:
    description: The base's version of `agent-file` if that is set, else of `instructions-file`. Unset, it is the same
      path at the base commit.
  paths:
    description: Globs, one a line, as in GitHub's own filter. A pull request that changes none of them starts no run.
  min-pass-rate:
    description: 'Percent of cases that must pass: `90`, `90%`, `92.5`. `0.9` is refused as ambiguous. Default: `90`.'
  critical:
    description: Case names or globs, one a line, that must pass whatever the rate.
  quarantine:
    description: Case names or globs, one a line, that are shown but left out of the verdict.
  max-regressions:
    description: How many confirmed regressions are tolerated. Unset, they are not confirmed or gated.
  confirm-runs:
    description: 'The most that `max-regressions` may spend on further runs, in suite-lengths: that many whole runs,
      or as many single cases as they would hold. Default: `8`.'
  baseline-runs:
    description: 'On the base branch: run until the history holds this many runs. Default: `1`.'
  min-cases:
    description: A suite with fewer cases than this is inconclusive.
  max-token-increase:
    description: Percent by which the typical case's tokens may grow over the base, such as `20`.
  max-latency-increase:
    description: Percent by which the typical case's latency may grow over the base, such as `50`.
  timeout:
    description: 'For the whole step: `90` (seconds), `90s`, `15m`, `1h30m`. Default: `30m`.'
  fail-on:
    description: '`any`: fail and inconclusive are red. `fail`: only fail. `never`: report only. Default: `any`.'
  comment-mode:
    description: '`always`, `on-failure` (still updates an existing comment to green) or `never`. Default: `always`.'
  details:
    description: 'Whether questions, answers, reasons and the platform''s error texts are written anywhere: `full`, `none`,
      or `auto` (none unless the repository is known to be private, or a person is at the terminal). Default: `auto`.'
  status-context:
    description: Also set a commit status of this name on the commit under test.
  history-file:
    description: Where the base branch's recent results are written, and read if there are no artifacts.
  history-branch:
    description: 'Keep the history on this branch, which the gate creates. The base branch''s job needs `contents: write`.'
  json-report:
    description: Path to write the JSON report to.
  junit-report:
    description: Path to write JUnit XML to.
  api-key:
    description: The platform's key. Unset, it is read from `CHATVIA_API_KEY`, `VAPI_API_KEY` and so on.
  base-url:
    description: The platform's address. Unset, it is `CHATVIA_BASE_URL` and so on, else the vendor's host. Chatvia and
      Mastra have no default.
  allow-http:
    description: 'Permit plain HTTP to a host other than loopback. Default: `false`.'
  github-token:
    description: The token for the comment, the status, the history's artifacts and the repository's files.
    default: ${{ github.token }}
  config:
    description: YAML file with shared settings at the top and a `suites` list.
  command:
    description: 'promptfoo, pytest, command: A shell line that runs the suite, with your own arguments. Unset, it is
      `promptfoo eval` or `pytest`. Mastra: a shell line that builds and starts the server, on the port in `PORT`. It
      replaces `base-url`.'
  setup-command:
    description: 'promptfoo, pytest, command: Run once in the base''s checkout, to install and build all that the base
      needs, such as `npm ci` or `uv sync`. Unset, the base uses what is installed for the change. Mastra: run once in
      the base''s checkout, before `command`, such as `npm ci`.'
  staging-agent-id:
    description: 'Chatvia: the agent that the gate overwrites with `instructions-file`, and whose cases it runs. Its
      name must hold the word "staging". `agent-id` is then only read.'
  limit:
    description: 'Chatvia: accept a run of this size, the server''s cap, though cases may have been left out. ResponseCX:
      gate on the newest 1 to 20 evals on purpose. Unset, the suite must fit in 20.'
  server-cap:
    description: 'Chatvia: the server''s `EVALS_MAX_CASES`, if it is not 100. A run of this size needs `limit`.'
  eval-status:
    description: 'ResponseCX: only evals with these statuses, one a line. Each is one call.'
  agent-version:
    description: 'ElevenLabs: the branch to test, by name or id. Retell: a version''s number, `latest`, `latest_published`
      or a tag. Unset, it is the latest, even if that is a draft.'
  suite-id:
    description: 'Vapi: the simulation suite, which is required. Mastra: the id or name of a dataset on the server.'
  cases-file:
    description: 'Mastra: JSON, JSON Lines or YAML with the dataset''s items, which the gate loads. It replaces `suite-id`.'
  pass-when:
    description: 'Mastra: required. One rule a line, such as `accuracy >= 0.8` or `toxicity <= 0.1`. The named scorers
      are the ones that run, and a case passes if all rules hold.'
outputs:
  verdict:
    description: '`pass`, `fail`, `inconclusive`, or `skipped` where `paths` started no run.'
  reason:
    description: A stable code for the verdict's cause, such as `below-threshold` or `timeout`.
  pass-rate:
    description: Percent of cases that passed, rounded down to one decimal.
  passed:
    description: Cases that passed.
  failed:
    description: Cases that failed.
  ungraded:
    description: Cases that the platform could not grade, or whose result never arrived.
  total:
    description: The sum of `passed`, `failed` and `ungraded`. Quarantined cases are in none of them.
  regressions:
    description: Cases that broke, or may have. Empty where there was nothing to compare with.
  run-id:
    description: The platform's id of the run. Empty on ResponseCX and with several suites.
  run-url:
    description: The run's page on Chatvia or Vapi. Empty with several suites.
  agent-version:
    description: The version or branch that was really tested, where the platform has them.
  tested:
    description: The SHA-256 of the bytes of `agent-file` and then `instructions-file`, if it is proven that they ran.
      Empty otherwise, and where suites differ in it.
  history-artifact:
    description: The name to upload `history-file` under.
runs:
  using: docker
  image: Dockerfile
