# Release from a Mac: the darwin build needs Apple's C toolchain, and is skipped
# elsewhere. The Linux builds cross-compile. mlx-c is loaded at run time.
version: 2
project_name: gqtui

before:
  hooks:
    - go run -trimpath ./release
    # Without GOROOT, a go-licenses built with -trimpath takes every package for Go's own, and saves nothing.
    - sh -c 'GOROOT=$(go env GOROOT) go run github.com/google/go-licenses/v2@v2.0.1 save . --ignore gqtui --save_path build/licenses --force'
    - sh -c 'mkdir build/licenses/go && cp "$(go env GOROOT)/LICENSE" build/licenses/go'

builds:
  - id: darwin
    skip: '{{ ne .Runtime.Goos "darwin" }}'
    env: [CGO_ENABLED=1, MACOSX_DEPLOYMENT_TARGET=12.0]
    goos: [darwin]
    goarch: [arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - id: linux
    env: [CGO_ENABLED=0]
    goos: [linux]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files:
      - LICENSE
      - NOTICE
      - README.md
      - CHANGELOG.md
      - docs
      - { src: build/licenses, dst: licenses }
      - { src: build/man/*, dst: man }
      - { src: build/completions/*, dst: completions }

nfpms:
  - ids: [linux]
    formats: [deb, rpm]
    description: &about Explore, measure and export quantizations of a model
    maintainer: the gqtui authors
    license: MIT
    section: science
    recommends: [ca-certificates]
    contents:
      - { src: build/man/*, dst: /usr/share/man/man1 }
      - { src: build/completions/gqtui.bash, dst: /usr/share/bash-completion/completions/gqtui }
      - { src: build/completions/gqtui.fish, dst: /usr/share/fish/vendor_completions.d/gqtui.fish }
      - { src: build/completions/_gqtui, dst: /usr/share/zsh/vendor-completions/_gqtui, packager: deb }
      - { src: build/completions/_gqtui, dst: /usr/share/zsh/site-functions/_gqtui, packager: rpm }
      - { src: LICENSE, dst: /usr/share/doc/gqtui/copyright }
      - { src: NOTICE, dst: /usr/share/doc/gqtui/NOTICE }
      - { src: CHANGELOG.md, dst: /usr/share/doc/gqtui/CHANGELOG.md }
      - { src: build/licenses, dst: /usr/share/doc/gqtui/licenses, type: tree }
      - { src: docs/*, dst: /usr/share/doc/gqtui }

# A formula, since macOS quarantines a cask's unsigned program. It is written to dist/homebrew, for copying into a tap.
brews:
  - description: *about
    homepage: '{{ trimsuffix .GitURL ".git" }}'
    license: MIT
    repository: { name: homebrew-tap }
    skip_upload: true
    dependencies:
      - { name: mlx-c, os: mac }
    install: |
      bin.install "gqtui"
      doc.install "docs", "licenses"
      man1.install Dir["man/*.1"]
      bash_completion.install "completions/gqtui.bash" => "gqtui"
      zsh_completion.install "completions/_gqtui"
      fish_completion.install "completions/gqtui.fish"
    test: system bin/"gqtui", "doctor"

release:
  draft: true

changelog:
  disable: true

checksum:
  name_template: checksums.txt
