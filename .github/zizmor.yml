rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions, and this one in the examples, are named by their major tag.
        "actions/*": ref-pin
        "OWNER/*": ref-pin
  secrets-outside-env:
    # The examples use repository secrets: an environment would record a deployment for every check.
    ignore:
      - pr-check.yml
      - regressions.yml
      - release-gate.yml
      - several-by-config.yml
      - several-by-matrix.yml
      - staging.yml
