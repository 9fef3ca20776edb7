# A tag drafts a release. A run by hand builds the same files and publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

jobs:
  packages:
    runs-on: macos-15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0 }
      - uses: actions/setup-go@v5
        with: { go-version: stable }
      - run: go test ./...
      - uses: goreleaser/goreleaser-action@v6
        with:
          version: "~> 2.11.0"
          args: release --clean ${{ github.ref_type != 'tag' && '--snapshot' || '' }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Install the formula, from the archive just built
        run: |
          brew tap-new --no-git local/gqtui
          sed -E "s#url \".*/#url \"file://$PWD/dist/#" dist/homebrew/gqtui.rb >"$(brew --repository local/gqtui)/Formula/gqtui.rb"
          brew install local/gqtui/gqtui
          brew test local/gqtui/gqtui
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: |
            dist/gqtui_*.*
            dist/checksums.txt
            dist/homebrew/gqtui.rb

  # Apart from the packages, since a hosted runner's virtual GPU is not a full Metal device.
  metal:
    runs-on: macos-15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: { go-version: stable }
      - run: brew install mlx-c
      - run: go run . doctor --backend mlx
      - run: go test -v ./backend/conformance ./backend/mlx
