# A tag such as v0.2.0 builds everything, pushes the image, and drafts a release for a person to publish.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Every package has the tag's version
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version = \"$version\"" python/Cargo.toml
          test "$(jq -r .version clients/typescript/package.json)" = "$version"

  ci:
    needs: version
    uses: ./.github/workflows/ci.yml

  archive:
    needs: version
    strategy:
      matrix:
        # The binary needs a glibc at least as new as its builder's.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - if: runner.os == 'macOS'
        run: |
          brew install coreutils gnu-tar
          echo "$(brew --prefix gnu-tar)/libexec/gnubin" >> "$GITHUB_PATH"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo xtask dist
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: target/dist/*.tar.gz*
          if-no-files-found: error

  wheel:
    needs: version
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --release --locked --manifest-path python/Cargo.toml --out wheels
      - name: The wheel installs and imports
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-index wheels/*.whl
          "$RUNNER_TEMP/venv/bin/python" -I -c 'import crux_jev'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: wheels/*.whl
          if-no-files-found: error

  typescript:
    needs: version
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: npm install --no-package-lock --ignore-scripts && npm pack
        working-directory: clients/typescript
      - uses: actions/upload-artifact@v4
        with:
          name: typescript
          path: clients/typescript/*.tgz
          if-no-files-found: error

  publish:
    needs: [ci, archive, wheel, typescript]
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - name: Build the image, and have it record a Decision
        run: |
          docker build --tag crux-jev .
          docker run --rm --interactive --read-only --volume "$PWD/policies:/policies:ro" crux-jev \
            govern --policy /policies/starter.toml < examples/send-email.json
      - name: Push the image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker tag crux-jev "$image"
          docker push "$image"
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file CHANGELOG.md release/*
