#!/usr/bin/env bash
# Verifies one instance within TIMEOUT seconds, and writes the answer to the file RESULT.
set -euo pipefail
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"
expect_arguments "CATEGORY ONNX VNNLIB RESULT TIMEOUT" "$@"
expect_python

exec "$python" -E -s -S "$here/answer.py" "${@:3}"
