# A tag such as v0.1.0 publishes an image for both architectures, and a release with their programs.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  name:
    runs-on: ubuntu-24.04
    outputs:
      image: ${{ steps.name.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: name
        name: Check the tag, and name the image
        run: |
          version=$(sed -n '0,/^version = "\(.*\)"$/s//\1/p' Cargo.toml)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml says $version."
            exit 1
          fi
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}:$version" >>"$GITHUB_OUTPUT"

  check:
    needs: name
    uses: ./.github/workflows/ci.yaml

  build:
    needs: [name, check]
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.name.outputs.image }}-${{ matrix.architecture }}
      ARCHIVE: bylaw-${{ github.ref_name }}-linux-${{ matrix.architecture }}.tar.gz
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build the image, and try it
        run: |
          docker build --tag "$IMAGE" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm --volume "$PWD/rules:/rules:ro" "$IMAGE" test --rules /rules
      - name: Pack the image's program
        run: |
          docker cp "$(docker create "$IMAGE"):/bylaw" bylaw
          tar --create --gzip --file "$ARCHIVE" bylaw LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: ${{ env.ARCHIVE }}
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: docker push "$IMAGE"

  publish:
    needs: [name, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.name.outputs.image }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: docker buildx imagetools create --tag "$IMAGE" "$IMAGE-amd64" "$IMAGE-arm64"
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum bylaw-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" bylaw-*.tar.gz SHA256SUMS --repo "$GITHUB_REPOSITORY" --verify-tag \
            --generate-notes --notes "Image: $IMAGE"
