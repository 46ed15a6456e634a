name: check
on: [push, pull_request]
permissions:
  contents: read
  security-events: write
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: cachix/install-nix-action@v31
      # The report builds whatever the verdict, so the findings reach the pull request before the gate fails.
      - run: nix build .#checks.x86_64-linux.default.report --out-link report
      - uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: report/report.sarif
      - run: nix flake check --print-build-logs
