name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the compatibility tests build the last release from history
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      # The test cluster's programs and the linter, which make installs when they are missing.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kdeploy-test
          key: tools-${{ runner.os }}-${{ hashFiles('Makefile', 'test/support/testcluster/*.go') }}
      - run: .ci/run
