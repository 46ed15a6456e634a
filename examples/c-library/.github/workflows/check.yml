name: check
on: [push, pull_request]
permissions:
  actions: read # A private repository needs this to upload SARIF.
  contents: read
  security-events: write
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: cachix/install-nix-action@v31
      # The runner must be able to fetch the input `vestigia`, so give it the repository's URL in flake.nix.
      # The report builds whatever the verdict, so the findings reach the pull request before the gate fails.
      - run: nix build .#checks.x86_64-linux.default.report --out-link report
      - uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: report/report.sarif
      - run: nix flake check --print-build-logs
