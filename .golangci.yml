version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - rowserrcheck
    - sloglint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      # A folder under gateway/internal imports only those that come before it in docs/architecture.md.
      # Each rule names a folder, and the folders that may not import it.
      rules:
        change:
          files: ["**/gateway/internal/fault/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/change]
        mysql:
          files: ["**/gateway/internal/{fault,change}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/mysql]
        nats:
          files: ["**/gateway/internal/{fault,change,mysql}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/nats]
        stream:
          files: ["**/gateway/internal/{fault,change,mysql,nats}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/stream]
        plugin:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/plugin]
        format:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream,plugin}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/format]
        capture:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream,plugin,format}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/capture]
        deliver:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream,plugin,format,capture}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/deliver]
        canal:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream,plugin,format,capture,deliver,inspect,instance,admin}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/canal]
        inspect:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream,plugin,format,capture,deliver,canal}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/inspect]
        instance:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream,plugin,format,capture,deliver,canal,inspect}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/instance]
        admin:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream,plugin,format,capture,deliver,canal,inspect,instance}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/admin]
        server:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream,plugin,format,capture,deliver,canal,inspect,instance,admin}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/server]
        cli:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream,plugin,format,capture,deliver,canal,inspect,instance,admin,server}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/cli]
        dev:
          files: ["**/gateway/internal/{fault,change,mysql,nats,stream,plugin,format,capture,deliver,canal,inspect,instance,admin,server,cli}/**", "!$test"]
          deny: [pkg: github.com/sluice-cdc/sluice/gateway/internal/dev]
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    errorlint:
      # %v is how an error is kept out of the chain on purpose.
      errorf: false
    nolintlint:
      require-explanation: true
      require-specific: true
    sloglint:
      # The cause of a failure is logged as reason.
      forbidden-keys: [err, error]
    staticcheck:
      # Errors may begin with a name such as MySQL, and the QF checks are matters of taste.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1020, -ST1021, -ST1022, "-QF*"]
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
