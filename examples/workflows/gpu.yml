# Checks a kernel on your own runner, which has a GPU and ROCm. Copy it to .github/workflows/, and set ENGINE and
# the runner's labels. Your requirements.txt has the line `conv-conformance @ git+URL@COMMIT`.
name: Convolutions on the GPU

# Not on pull requests: one from a fork would run its code on your machine.
on: [push, workflow_dispatch]

permissions:
  contents: read

env:
  ENGINE: kernels/engine.py:my_kernel

jobs:
  conformance:
    runs-on: [self-hosted, linux, x64]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - name: Check the kernel
        # Without --require-device, a runner that has lost its GPU would skip every case and stay green.
        run: >
          conformance run standard --engine "$ENGINE" --device gpu --require-device -n auto
          --json results/standard.jsonl
      - name: Search for new failures
        if: ${{ !cancelled() }}
        run: >
          conformance fuzz --engine "$ENGINE" --device gpu --require-device -n auto
          --seconds 120 --seed "$GITHUB_RUN_NUMBER" --json results/fuzz.jsonl
      - name: Write the reports
        if: ${{ !cancelled() }}
        run: >
          conformance report results/*.jsonl
          --html results/report.html --junit results/junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: conformance-gpu
          path: results/
