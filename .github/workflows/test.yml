name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup default 1.95 && rustup component add clippy rustfmt
      # The tests' Gitea and nginx come from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      # Ubuntu denies unprivileged programs the use of user namespaces, and no test may skip.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup default 1.95
      # The tests of Linux's sandbox tiers say that they skip, which CI would otherwise make a failure.
      - run: env -u CI cargo test --locked --no-fail-fast
      - run: examples/try
