version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, usestdlibvars]
  settings:
    misspell:
      locale: UK
      mode: restricted
  exclusions:
    generated: strict
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
