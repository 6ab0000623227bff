# Tests a merge request's prompt beside the target branch's. Turn on "Pipelines must succeed".
# Store ELEVENLABS_API_KEY as a masked CI/CD variable. A protected one does not reach an ordinary merge request.
agent-evals:
  # The full image, since pip and the gate need git.
  image: python:3.13
  rules:
    # Without this, the job is left out of merge request pipelines.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    # The whole history, so that git finds where the branch began.
    GIT_DEPTH: "0"
  script:
    - pip install git+https://github.com/OWNER/agent-eval-gate@main
    - git fetch origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - eval-gate run --platform elevenlabs --agent-id agent_support_example --instructions-file agent/prompt.md
      --base-ref "origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" --paths "agent/**"
      --max-regressions 0 --min-pass-rate 80 --junit-report evals.xml
  artifacts:
    when: always
    reports:
      junit: evals.xml
