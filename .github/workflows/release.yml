# For a tag such as v0.2.0: binaries, wheels and the playground, attached to a draft release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: The tag is the version of the crate and of the wheel
        run: for file in Cargo.toml python/Cargo.toml; do grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" "$file"; done

  binary-and-wheel:
    needs: version
    strategy:
      matrix:
        include:
          # A binary needs the C library that it was built with or a later one, so these are the oldest runners that are not being retired.
          - { runner: ubuntu-24.04, platform: linux-x86_64 }
          - { runner: ubuntu-24.04-arm, platform: linux-aarch64 }
          - { runner: macos-15, platform: macos-aarch64 }
          - { runner: windows-2025, platform: windows-x86_64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install stable --profile minimal
      - name: Build the binary, and try it
        run: |
          cargo install --locked --path . --root installed
          installed/bin/retrystorm run herd
      - uses: PyO3/maturin-action@v1
        with:
          args: --profile python --locked --out dist
          manylinux: auto
      - name: Try the wheel
        run: |
          pip install dist/*.whl
          python -m retrystorm run herd
      - name: Pack the binary
        env:
          PLATFORM: ${{ matrix.platform }}
        run: |
          cp LICENSE-APACHE LICENSE-MIT README.md installed/bin
          mkdir archives
          tar -czf "archives/retrystorm-$GITHUB_REF_NAME-$PLATFORM.tar.gz" -C installed/bin .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: |
            archives/*
            dist/*

  playground:
    needs: version
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install stable --profile minimal --target wasm32-unknown-unknown
      - run: web/build --out playground.html
      - uses: actions/upload-artifact@v4
        with:
          name: playground
          path: playground.html

  release:
    needs: [binary-and-wheel, playground]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: files
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          find files -type f -print0 |
            xargs -0 gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes
