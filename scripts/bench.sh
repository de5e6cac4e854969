#!/usr/bin/env bash
# Runs the benchmarks, or those that match $1. Needs Linux, Java and 6 GB of disk.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-servers.sh kafka
go -C internal/tools test -tags integration -run '^$' -bench "${1:-.}" -benchtime 1x -timeout 1h ./bench "${@:2}"
