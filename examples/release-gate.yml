# Nothing is released unless the agent passes.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  evals:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/agent-eval-gate@v1
        with:
          platform: responsecx
          agent-id: 3fa85f64-5717-4562-b3fc-2c963f66afa6
          api-key: ${{ secrets.RESPONSECX_API_KEY }}
          eval-status: approved
          min-pass-rate: 95
          comment-mode: never

  release:
    needs: evals
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes
