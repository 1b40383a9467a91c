# Each step that builds or pushes is a target of the Makefile, so it can be run by hand.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: The tag must be the version
        run: test "$GITHUB_REF_NAME" = "v$(make --silent version)"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make archive
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
      id-token: write
      attestations: write
    defaults:
      run:
        # A login shell has the tools from conda-forge on its path.
        shell: bash -leo pipefail {0}
    env:
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          pattern: archive-*
          merge-multiple: true
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: release
          create-args: --channel=conda-forge cargo-deny cosign kubernetes-helm syft
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make deny advisories
      - name: Take the addresses from this repository, and log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          home=$REGISTRY/${GITHUB_REPOSITORY,,}
          printf '%s\n' "REPOSITORY=$home" "CHARTS=oci://$home/charts" >> "$GITHUB_ENV"
          # buildah, cosign and the attestation all read Docker's file.
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      - id: image
        run: |
          make images push-images sign SOURCE="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          echo "digest=$(cat dist/image-digest)" >> "$GITHUB_OUTPUT"
      - run: make chart push-chart sbom checksums notes
      - uses: actions/attest-build-provenance@v2
        with:
          subject-name: ${{ env.REPOSITORY }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - id: provenance
        uses: actions/attest-build-provenance@v2
        with:
          subject-checksums: dist/SHA256SUMS
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
          BUNDLE: ${{ steps.provenance.outputs.bundle-path }}
        run: |
          cp "$BUNDLE" dist/provenance.sigstore.json
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file dist/notes.md \
            dist/zonespread-* dist/SHA256SUMS dist/provenance.sigstore.json
