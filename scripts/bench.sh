#!/usr/bin/env bash
# Runs the benchmarks, or those that match $1. Needs Linux, Java and 6 GB of disk.
# Load also needs micromamba, with which this installs MongoDB and MySQL, and PostgreSQL, which it installs with apt.
# Mirror and Verify need PostgreSQL too.
set -euo pipefail
cd "$(dirname "$0")/.."

pattern=${1:-.}
servers=(kafka)
if [[ BenchmarkLoad =~ ${pattern%%/*} ]]; then servers+=(mongodb mysql postgres); fi
if [[ BenchmarkMirror =~ ${pattern%%/*} ]]; then servers+=(postgres debezium debezium_jdbc); fi
if [[ BenchmarkVerify =~ ${pattern%%/*} ]]; then servers+=(postgres); fi

scripts/install-servers.sh "${servers[@]}"
go -C internal/tools test -tags integration -run '^$' -bench "$pattern" -benchtime 1x -timeout 1h ./bench "${@:2}"
