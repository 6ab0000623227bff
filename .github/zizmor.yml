rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions are named by their major tag, and this one by its branch.
        "actions/*": ref-pin
        "OWNER/*": ref-pin
  secrets-outside-env:
    # The examples use repository secrets: an environment would record a deployment for every check.
    ignore:
      - chatvia.yml
      - command.yml
      - elevenlabs.yml
      - mastra.yml
      - promptfoo.yml
      - pytest.yml
      - release-gate.yml
      - responsecx.yml
      - retell.yml
      - several-by-config.yml
      - several-by-matrix.yml
      - vapi.yml
