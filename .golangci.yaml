version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - misspell
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        stages-know-no-broker:
          files:
            - "**/internal/{route,assemble,execute,summarize,task,session,skill,tool,model,local,lint}/**"
          deny:
            - {pkg: github.com/nats-io, desc: "run, eval and replay call the stages with no broker"}
            - {pkg: github.com/ThreeDotsLabs/watermill, desc: "run, eval and replay call the stages with no broker"}
            - {pkg: skillbus/internal/bus, desc: "run, eval and replay call the stages with no broker"}
        no-fake-model-in-the-product:
          files: ["!$test", "!**/bench/**"]
          deny:
            - {pkg: skillbus/internal/model/modeltest, desc: only tests and benchmarks may stand in for a model}
    gocognit:
      min-complexity: 35
    testifylint:
      disable: [require-error]
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [gocognit]}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [skillbus]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
