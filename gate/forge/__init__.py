"""Where the gate runs: the CI, its event, and the API of GitHub or Gitea."""
