version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    generated: lax
    presets:
      - std-error-handling
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        # Flush reports these.
        - (*bufio.Writer).WriteByte
        - (*bufio.Writer).WriteString
    misspell:
      ignore-rules: [cancelled]
formatters:
  enable: [gofmt]
