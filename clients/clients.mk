# The rules that need Go and Node. The Java client makes its stubs in its own build.

# The commit of the latest release, whose clients must keep working. Empty: there is none.
RELEASED_COMMIT ?=

BUF := clients/tools/node_modules/.bin/buf
GO_PLUGINS := clients/tools/bin/protoc-gen-go
GENERATED := clients/go/v1 clients/typescript/src/generated
SERVICE_CONFIGS := $(patsubst %,clients/%/service_config.json,go typescript/src python/src/palate_client)

.PHONY: proto client-stubs lint-clients lint-proto breaking fresh-stubs

proto: client-stubs

# Most of the clients' test time is Go compiling its libraries, so it does not optimise them.
test-all: export GOFLAGS := '-gcflags=all=-N -l -dwarf=false'
test-all: export GOGC := 400
test-all: export CGO_ENABLED := 0

client-stubs: $(BUF) $(GO_PLUGINS)
	$(BUF) generate
	for copy in $(SERVICE_CONFIGS); do cp clients/service_config.json $$copy; done

lint-clients: lint-proto breaking fresh-stubs
	! gofmt -l clients/go tests/clients/go | grep .

lint-proto: $(BUF)
	$(BUF) lint

breaking: $(BUF)
ifeq ($(RELEASED_COMMIT),)
	@echo "RELEASED_COMMIT is empty, so there is no contract to break."
else
	mkdir -p build
	git archive --output build/released.tar $(RELEASED_COMMIT):proto
	$(BUF) breaking --against build/released.tar
endif

fresh-stubs: $(BUF) $(GO_PLUGINS)
	$(BUF) generate --output build/client-stubs
	@for pair in $(foreach path,$(GENERATED),"$(path) build/client-stubs/$(path)") \
		$(foreach path,$(SERVICE_CONFIGS),"$(path) clients/service_config.json"); do \
		diff -rq $$pair || { echo 'Generated files are stale: run `make proto`.' >&2; exit 1; }; \
	done

$(BUF): clients/tools/package-lock.json
	npm ci --prefix clients/tools --ignore-scripts --loglevel error
	touch $@

$(GO_PLUGINS): clients/tools/go.mod
	go -C clients/tools build -o bin/ tool
	touch $@
