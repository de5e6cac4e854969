#!/usr/bin/env bash
# Installs the servers and tools that the integration suite and CI use.
#
#   scripts/install-servers.sh [NAME...]
#
# The names are in the list "all" below, and with none it installs them all. One more,
# debezium_jdbc, is only for the benchmarks, and is installed only when it is named.
# Everything but PostgreSQL goes into $MILEPOST_CACHE (default ~/.cache/milepost).
# It does nothing for what is already there, and redoes what an interrupted run left
# half finished. So an install whose contents change needs a new folder.
set -euo pipefail

# internal/testkit/testenv and the Makefile name the same versions.
readonly kafka_version=4.4.0 kafka26_version=2.6.0 debezium_version=3.7.1.Final mongodb_version=6.0.16
readonly mysql_version=8.4.2 canal_version=1.1.7 mongodb_connector_version=2.0.1 lint_version=2.15.0
readonly jdbc_sink_version=3.2.0.Final jdbc_connect_version=4.3.1

readonly all=(kafka kafka26 mongodb mysql postgres debezium debezium_mysql canal mongodb_connector promtool lint)

die() {
	echo "install-servers: $*" >&2
	exit 1
}

need() {
	command -v "$1" >/dev/null || die "$1 is not on PATH; $2"
}

# once NAME COMMAND... runs COMMAND DIR to fill $cache/NAME, unless that is done.
# A marker written last tells a finished folder from an interrupted one. Building
# elsewhere and renaming would not do: a conda environment embeds its own path.
once() {
	local dir=$cache/$1
	shift
	(
		if command -v flock >/dev/null; then flock 9; fi
		if [[ ! -e $dir/.installed ]]; then
			echo "installing $dir"
			rm -rf "$dir"
			"$@" "$dir"
			touch "$dir/.installed"
		fi
	) 9>"$dir.lock"
}

# jars GROUP:ARTIFACT:VERSION... DIR copies the artifacts and all they need into DIR/libs.
jars() {
	need mvn "install Maven and Java 17 or later"
	local dir=${!#} spec group artifact version
	mkdir -p "$dir"
	{
		echo '<project><modelVersion>4.0.0</modelVersion>'
		echo '<groupId>milepost</groupId><artifactId>servers</artifactId><version>0</version><dependencies>'
		for spec in "${@:1:$#-1}"; do
			IFS=: read -r group artifact version <<<"$spec"
			echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version></dependency>"
		done
		echo '</dependencies></project>'
	} >"$dir/pom.xml"
	(
		# Maven's local repository is not safe for concurrent writers.
		if command -v flock >/dev/null; then flock 8; fi
		MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}" mvn --batch-mode --quiet --file "$dir/pom.xml" \
			org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
			-DincludeScope=runtime -DoutputDirectory="$dir/libs"
	) 8>"$cache/maven.lock"
}

# conda_env SPEC DIR
conda_env() {
	need micromamba "install it to get $1 from conda-forge"
	micromamba create --yes --quiet --prefix "$2" --override-channels --channel conda-forge "$1"
}

apt_as_root() {
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
	((EUID == 0)) || apt=(sudo "${apt[@]}")
	"${apt[@]}" "$@"
}

# unpack_promtool DIR takes the one program out of the distribution's package,
# since installing the package would start a Prometheus service.
unpack_promtool() {
	mkdir -p "$1/bin"
	if command -v promtool >/dev/null; then
		cp "$(command -v promtool)" "$1/bin/"
		return
	fi
	need apt-get "install promtool and put it on PATH"
	apt_as_root update
	local package=prometheus # newer releases give promtool a package of its own
	if apt-cache show promtool 2>/dev/null | grep '^Package:' >/dev/null; then package=promtool; fi
	(cd "$1" && apt-get -qq download "$package")
	dpkg-deb --fsys-tarfile "$1"/*.deb | tar -x -C "$1/bin" --strip-components=3 ./usr/bin/promtool
	rm "$1"/*.deb
}

install_kafka() {
	once "kafka-$kafka_version" jars "org.apache.kafka:kafka_2.13:$kafka_version" org.slf4j:slf4j-simple:1.7.36
}

install_kafka26() {
	once "kafka-$kafka26_version" jars "org.apache.kafka:kafka_2.13:$kafka26_version" org.slf4j:slf4j-simple:1.7.36
}

# connect_with GROUP:ARTIFACT:VERSION DIR installs Kafka Connect with one connector.
connect_with() {
	jars "org.apache.kafka:connect-runtime:$kafka_version" \
		"org.apache.kafka:connect-json:$kafka_version" \
		"org.apache.kafka:kafka-clients:$kafka_version" \
		"$1" org.slf4j:slf4j-simple:1.7.36 "$2"
}

install_debezium() {
	once "debezium-$debezium_version" connect_with "io.debezium:debezium-connector-postgres:$debezium_version"
}

install_debezium_mysql() {
	once "debezium-mysql-$debezium_version" connect_with "io.debezium:debezium-connector-mysql:$debezium_version"
}

install_debezium_jdbc() {
	once "debezium-jdbc-$jdbc_sink_version" jars "org.apache.kafka:connect-runtime:$jdbc_connect_version" \
		"org.apache.kafka:connect-json:$jdbc_connect_version" "org.apache.kafka:kafka-clients:$jdbc_connect_version" \
		"io.debezium:debezium-connector-jdbc:$jdbc_sink_version" org.slf4j:slf4j-simple:1.7.36
}

install_mongodb_connector() {
	once "mongodb-connector-$mongodb_connector_version" connect_with "org.mongodb.kafka:mongo-kafka-connect:$mongodb_connector_version"
}

install_canal() {
	once "canal-$canal_version" jars "com.alibaba.otter:canal.server:$canal_version" "com.alibaba.otter:connector.kafka:$canal_version"
}

install_mongodb() {
	once "mongodb-$mongodb_version" conda_env "mongodb=$mongodb_version"
}

install_mysql() {
	once "mysql-$mysql_version" conda_env "mysql-server=$mysql_version"
}

install_promtool() {
	once promtool unpack_promtool
}

install_postgres() {
	if compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || command -v initdb >/dev/null; then
		return
	fi
	need apt-get "install PostgreSQL and put its initdb on PATH"
	apt_as_root update
	apt_as_root install --yes --no-install-recommends postgresql
}

install_lint() {
	local dir=$cache/golangci-lint-$lint_version
	# No marker is needed: a binary that was cut short does not run.
	if ! "$dir/golangci-lint" version >/dev/null 2>&1; then
		need go "install Go"
		echo "installing $dir"
		GOBIN=$dir go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version"
	fi
}

(($#)) || set -- "${all[@]}"
for name; do
	declare -F "install_$name" >/dev/null || die "unknown name '$name'; choose from: ${all[*]}"
done

cache=${MILEPOST_CACHE:-$HOME/.cache/milepost}
mkdir -p "$cache"
cache=$(cd "$cache" && pwd)

for name; do
	"install_$name"
done
