name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # Debian 12 packages LLVM 22 and the ARM cross tools.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # The long checks too. LLVM's test files are not part of this repository, so those on them are left out.
      - run: .ci/run --skip-shared
