VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
BINARY := bin/jobd
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
GOLANGCI_LINT_VERSION := v2.15.0

# openSUSE puts redis-server where only root's PATH looks.
export PATH := $(PATH):/usr/sbin

.PHONY: help build dist run test test-slow lint bench chaos chaos-long chaos-selftest soak image clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/jobd, a static binary
	CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags '$(GO_LDFLAGS) -X jobd/internal/cli.version=$(VERSION)' -o $(BINARY) ./cmd/jobd

dist: ## Build archives and Debian packages in dist/; PLATFORMS=linux/amd64 selects
	@sh scripts/dist.sh '$(or $(VERSION),dev)' $(PLATFORMS)

run: build ## Serve the quick start with sample jobs (installs Redis if it is missing)
	@sh scripts/setup.sh redis
	@exec sh scripts/quickstart.sh

# `make lint` runs go vet. Some tests build the binary, so Go's cache cannot tell when their results are stale.
RUN_TESTS := go run ./scripts/runtests -vet=off -count=1
# The short chaos run has leases of two seconds, which other tests beside it can starve, so it runs alone.
QUICK_TESTS = -skip '^TestSlow' $$(go list ./... | grep -v -e /test/container -e /test/chaos)

test: ## Run the quick tests and list those skipped (installs Redis if it is missing)
	@sh scripts/setup.sh redis
	$(RUN_TESTS) $(QUICK_TESTS)
	$(RUN_TESTS) ./test/chaos/...

test-slow: ## Run the slow and the container tests, then the quick ones under -race (also installs a C compiler)
	@sh scripts/setup.sh redis cc
	$(RUN_TESTS) -run '^TestSlow' ./test/e2e ./test/release -parallel 4
	$(RUN_TESTS) ./test/container
	CGO_ENABLED=1 $(RUN_TESTS) -race -timeout 20m $(QUICK_TESTS) jobd.example/sdk/...
	CGO_ENABLED=1 $(RUN_TESTS) -race ./test/chaos/...

lint: ## Run the linters and type checkers (installs golangci-lint into .tools/)
	@sh scripts/install-linter.sh $(GOLANGCI_LINT_VERSION)
	@sh scripts/setup.sh flake8 mypy
	go vet ./...
	.tools/golangci-lint run --allow-parallel-runners ./...
	cd bench && go vet ./... && ../.tools/golangci-lint run --allow-parallel-runners ./...
	sh scripts/lint-python.sh
	cd sdk/go && go vet ./... && ../../.tools/golangci-lint run --allow-parallel-runners ./...
	sh scripts/lint-js.sh

bench: build ## Measure jobd against its targets; ARGS='-only drain,http -rounds 1' selects
	@sh scripts/setup.sh redis
	@sh scripts/setup.sh postgres || echo "The river row cannot run without PostgreSQL." >&2
	cd bench && CGO_ENABLED=0 go build -trimpath -buildvcs=false -o ../bin/bench .
	@bin/bench -jobd bin/jobd $(ARGS)

CHAOS := cd test/chaos && go test -count=1 -run TestChaos -timeout 0 -seed 0 -topology standalone,sentinel,cluster

chaos: ## Run a million jobs through 250 faults; ARGS='-seed 7 -topology cluster' selects
	@sh scripts/setup.sh redis
	$(CHAOS) -jobs 1000000 -faults 255 -spread 100s $(ARGS)

chaos-long: ## Run ten million jobs through 1,000 faults, with three seeds, in about half an hour
	@sh scripts/setup.sh redis
	$(CHAOS) -seeds 3 -jobs 10000000 -faults 1000 -spread 160s $(ARGS)

chaos-selftest: ## Check that the chaos test catches a jobd that is broken on purpose
	@sh scripts/setup.sh redis
	cd test/chaos && go test -count=1 -run 'TestSabotages|TestHarness' -selftest -parallel 2 -timeout 1h $(ARGS)

soak: ## Check for an hour that jobd and Redis do not grow; ARGS='-soak 10m' shortens it
	@sh scripts/setup.sh redis
	cd test/chaos && go test -count=1 -run TestSoak -timeout 0 -seed 0 -soak 1h $(ARGS)

image: ## Build the container image "jobd"; GO_IMAGE and RUNTIME_IMAGE choose its bases
	docker build --build-arg GO_IMAGE --build-arg RUNTIME_IMAGE --build-arg VERSION=$(VERSION) -t jobd .

clean: ## Remove builds, tools and the quick start's jobs
	rm -rf bin dist .tools examples/quickstart/.jobd
