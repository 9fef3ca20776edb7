# Release from a Mac: the darwin build needs Apple's C toolchain, and the Linux
# builds cross-compile. mlx-c is loaded at run time and is not needed here.
version: 2
project_name: gqtui

builds:
  - id: darwin
    env: [CGO_ENABLED=1]
    goos: [darwin]
    goarch: [arm64]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - id: linux
    env: [CGO_ENABLED=0]
    goos: [linux]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files: [README.md, docs]

checksum:
  name_template: checksums.txt
