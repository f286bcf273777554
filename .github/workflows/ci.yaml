name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The end-to-end tests install Debian's packages, and run a kubelet that keeps its images in /tmp.
    container:
      image: rust:1.95-bookworm
      options: --privileged --cgroupns=host --init
      volumes: [/tmp]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run
