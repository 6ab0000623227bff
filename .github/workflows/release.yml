name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release

jobs:
  image:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check the tag against the version, and test
        run: |
          test "$GITHUB_REF_NAME" = "v$(python3 -c 'import gate; print(gate.__version__)')"
          make test
      - name: Build and push the image for amd64 and arm64
        env:
          TOKEN: ${{ github.token }}
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq qemu-user-binfmt
          image="ghcr.io/${GITHUB_REPOSITORY,,}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker buildx create --use
          docker buildx build --push --platform linux/amd64,linux/arm64 --build-arg BYTECODE=1 \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --tag "$image:$GITHUB_REF_NAME" --tag "$image:${GITHUB_REF_NAME%%.*}" .

  major-tag:
    needs: image
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: write
    steps:
      - name: Move the major tag
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          refs="repos/$GITHUB_REPOSITORY/git/refs"
          major="${GITHUB_REF_NAME%%.*}"
          gh api --method PATCH "$refs/tags/$major" -f "sha=$GITHUB_SHA" -F force=true ||
            gh api --method POST "$refs" -f "sha=$GITHUB_SHA" -f "ref=refs/tags/$major"
