version: "2"

run:
  build-tags: [interop]

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - dupword
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: { name: false, begin: false } # a closure that takes t is a test body, not a helper
      benchmark: { name: false }
      tb: { name: false }
  exclusions:
    presets: [std-error-handling]
    rules:
      - { path: tui/.*_test\.go, linters: [dupword] } # keys are often pressed twice
      # Schemes go by ggml's names.
      - linters: [revive]
        path: ^quant/
        text: var-naming
        source: '^\s*[IT]?Q\d_'

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
