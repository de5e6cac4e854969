#!/usr/bin/env bash
# Checks what the library adds to a user's go.sum. That includes whatever the tests of
# its packages import, under any build tag, so the check tidies a real program.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly module=github.com/milepost-cdc/milepost root=$PWD
readonly forbidden='docker|moby|containerd|testcontainers|sarama|jackc/|lib/pq|sql'

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# check LIMIT PACKAGE... fails if a program that imports the public packages among
# those gets a forbidden module, or more than LIMIT modules.
check() {
	local limit=$1 dir modules count
	shift
	dir=$(mktemp -d "$work/XXXXXX")
	{
		echo 'package main'
		go list "$@" | grep -v '/internal/' | sed 's/.*/import _ "&"/'
	} >"$dir/main.go"
	(
		cd "$dir"
		go mod init user 2>/dev/null
		go mod edit -require "$module@v0.0.0" -replace "$module=$root"
		go mod tidy
	)
	modules=$(cut -d ' ' -f 1 "$dir/go.sum" | sort -u)
	count=$(wc -l <<<"$modules")
	echo "$count modules for $*"
	if grep -iE "$forbidden" <<<"$modules" >"$dir/found"; then
		echo "check-deps: these must not reach users; move what imports them, as CONTRIBUTING.md says" >&2
		xargs go -C "$dir" mod why -m <"$dir/found" >&2
		exit 1
	fi
	if ((count > limit)); then
		echo "check-deps: the limit is $limit; do without the new module, or raise the limit in $0" >&2
		exit 1
	fi
}

check 23 ./consumer ./codec/dts
check 39 ./consumer ./consumer/consumertest ./consumer/prom ./codec/... ./checkpoint ./ddl
check 49 ./consumer/... ./codec/... ./checkpoint ./ddl # with OpenTelemetry
