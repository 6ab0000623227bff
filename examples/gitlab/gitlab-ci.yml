# Store CHATVIA_API_KEY as a masked CI/CD variable. The image is the full one, since pip needs git.
agent-evals:
  image: python:3.13
  script:
    - pip install git+https://github.com/OWNER/agent-eval-gate@main
    - eval-gate run --platform chatvia --base-url https://chat.example.com --agent-id a3f9c2e17b4d08
      --min-pass-rate 90 --junit-report evals.xml
  artifacts:
    when: always
    reports:
      junit: evals.xml
