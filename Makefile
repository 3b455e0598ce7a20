VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
GO_BUILD_FLAGS = -trimpath -ldflags '-s -w -X github.com/kdeploy/kdeploy/internal/cli.version=$(VERSION)'

# For example: make test PACKAGES=./test/node TESTFLAGS='-run Logs -v'
PACKAGES ?= ./...
TESTFLAGS ?=
# Go's test cache cannot see the cluster or the binary, hence -count=1.
GO_TEST = KDEPLOY_TEST_BINARY='$(CURDIR)/bin/race/kdeploy' GORACE='atexit_sleep_ms=0 halt_on_error=1' \
	$(1) go test -race -count=1 -timeout 60m $(TESTFLAGS)

# These packages start a cluster of their own, or need the simulated node.
E2E_PACKAGES ?= $(shell go list ./test/... | grep -Ev '/test/(cmd|controlplane|simnode|testcluster)(/|$$)')

LINT_VERSION = v2.12.2
LINT_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kdeploy-test/golangci-lint-$(LINT_VERSION)
LINT := $(or $(shell golangci-lint version 2>/dev/null | grep -qv 'version v\{0,1\}1\.' && command -v golangci-lint),$(LINT_CACHE)/golangci-lint)

.PHONY: build install test e2e lint race-binary e2e-cluster

build:
	CGO_ENABLED=0 go build $(GO_BUILD_FLAGS) -o bin/ ./cmd/kdeploy

install:
	CGO_ENABLED=0 go install $(GO_BUILD_FLAGS) ./cmd/kdeploy

test: race-binary
	go build -race -o bin/race/ ./test/cmd/with-cluster
	$(call GO_TEST,bin/race/with-cluster) $(PACKAGES)

e2e: e2e-cluster race-binary
	KDEPLOY_TEST_KUBECONFIG="$$(realpath '$(KUBECONFIG)')" KDEPLOY_TEST_CONTEXT='$(CONTEXT)' $(call GO_TEST) $(E2E_PACKAGES)

lint: $(LINT)
	'$(LINT)' run $(LINTFLAGS)

race-binary:
	go build -race -o bin/race/ ./cmd/kdeploy

# The scenarios create and delete things, so a cluster from the environment is never good enough.
e2e-cluster:
	@test '$(origin KUBECONFIG) $(origin CONTEXT)' = 'command line command line' && test -f '$(KUBECONFIG)' && test -n '$(CONTEXT)' || \
		{ echo 'name the cluster on the command line: make e2e KUBECONFIG=FILE CONTEXT=NAME' >&2; exit 2; }

$(LINT_CACHE)/golangci-lint:
	GOBIN='$(LINT_CACHE)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
