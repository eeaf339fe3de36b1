#!/usr/bin/env bash
# Confirms that the tool loads. The instance is left to the timed run, since a failure here makes
# the competition skip the rest of the benchmark.
set -euo pipefail
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"
expect_arguments "CATEGORY ONNX VNNLIB" "$@"
expect_python

"$python" -P -c 'import ouroboros.cli.verifying'
