# A tag vX.Y.Z publishes to the repository that runs this: image, chart, plugin binaries and Krew manifest.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          if ! grep --quiet --line-regexp --fixed-strings "version = \"$version\"" Cargo.toml; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has another version."
            exit 1
          fi
          printf 'version=%s\nimage=%s\n' "$version" "ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  plugin:
    needs: ci
    runs-on: ${{ matrix.runner }}
    strategy:
      matrix:
        include:
          - {platform: linux-amd64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {platform: darwin-amd64, runner: macos-15-intel, target: x86_64-apple-darwin}
          - {platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin}
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
          cargo build --locked --release --target "$TARGET"
          "target/$TARGET/release/wavegate" --version
          tar -czf "wavegate-$PLATFORM.tar.gz" LICENSE -C "target/$TARGET/release" wavegate
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: plugin-${{ matrix.platform }}
          path: wavegate-*.tar.gz
          if-no-files-found: error

  # Each architecture on its own runner, since Rust builds slowly under emulation.
  image:
    needs: [ci, names]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - env:
          GH_TOKEN: ${{ github.token }}
          IMAGE: ${{ needs.names.outputs.image }}:${{ needs.names.outputs.version }}-${{ matrix.architecture }}
        run: |
          docker build --tag "$IMAGE" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm "$IMAGE" --version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$IMAGE"

  publish:
    needs: [names, plugin, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: plugin-*
          merge-multiple: true
          path: dist
      - name: Publish the image and the chart
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
          yq --inplace '.image.repository = strenv(IMAGE)' charts/wavegate/values.yaml
          helm package charts/wavegate --destination dist
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm push "dist/wavegate-$VERSION.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Publish the plugin
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          .github/krew-manifest.sh "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" dist > dist/wavegate.yaml
          (cd dist && sha256sum wavegate* > SHA256SUMS)
          prerelease=false
          if [[ $VERSION == *-* ]]; then prerelease=true; fi
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --prerelease="$prerelease"
