# The everyday commands. CONTRIBUTING.md says what each needs.

MILEPOST_CACHE ?= $(HOME)/.cache/milepost
export MILEPOST_CACHE
export PATH := $(MILEPOST_CACHE)/promtool/bin:$(PATH)

MODULES := . internal/tools
LINTER := $(MILEPOST_CACHE)/golangci-lint-2.15.0/golangci-lint

FUZZTIME ?= 5m
BENCH ?= .
HISTORIES ?= 1000000
TRIAL ?=
SEED ?= 1

# $(call each-module,COMMAND) runs the command in each module, and stops at a failure.
each-module = for module in $(MODULES); do (cd $$module && $(1)) || exit; done

.PHONY: test race lint vet tidy api deps vuln integration trials simulate fuzz bench

test:
	$(call each-module,go test ./...)

race:
	$(call each-module,go test -race ./...)

lint:
	scripts/install-servers.sh lint
	$(call each-module,"$(LINTER)" run --config "$(CURDIR)/.golangci.yml")

vet:
	$(call each-module,go mod tidy -diff && go build ./... && go vet ./... && go vet -tags integration ./...)

tidy:
	$(call each-module,go mod tidy)

api:
	scripts/check-api.sh

deps:
	scripts/check-deps.sh

# The main module only: nothing in internal/tools reaches users.
vuln:
	go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 ./...

# One package at a time: each starts servers of its own. Never from the cache, which does not see the programs that a test builds.
integration:
	scripts/install-servers.sh kafka kafka26 debezium debezium_mysql canal mongodb mongodb_connector mysql postgres promtool
	$(call each-module,go test -count 1 -tags integration -p 1 -run '^TestIntegration' ./...)

# The tests on real servers that are too long for CI.
trials:
	scripts/install-servers.sh kafka debezium debezium_mysql mongodb mysql postgres
	go test -v -count 1 -tags integration -timeout 0 -run '^TestLong.*$(TRIAL)' ./internal/realproducers -trial.seed $(SEED)
	go test -v -count 1 -tags integration -timeout 0 -p 1 -run '^TestLong.*$(TRIAL)' ./mirror/...

simulate:
	go test ./consumer/internal/sim -v -run 'TestHistories$$' -timeout 0 -histories $(HISTORIES)

fuzz:
	scripts/fuzz.sh $(FUZZTIME)

bench:
	scripts/bench.sh '$(BENCH)'
