PYTHON ?= python3
BIN := .venv/bin
KERNEL_SOURCES := $(wildcard ext/palate/_ext/*)
# Stubs from this version load on every newer protobuf runtime; the newest would demand the newest.
PROTOC := $(BIN)/uv tool run --quiet --from grpcio-tools==1.71.2 --python $(BIN)/python \
	python -m grpc_tools.protoc -Iproto $(wildcard proto/palate/v1/*.proto)
CLIENT_STUBS := clients/python/src/palate_client/v1
# The client's copy differs only in its module names, which pickle looks up.
client_stubs = for file in $(1)/palate/v1/*_pb2.py $(1)/palate/v1/*_pb2.pyi; do \
	sed -E -e "s/'palate(\.v1\.[a-z_]+_pb2)'/'palate_client\1'/" \
		-e 's/^from palate\.v1 /from palate_client.v1 /' $$file > $(2)/$${file\#\#*/}; done

# uv compiles nothing, so without bytecode each process would compile torch again.
unexport PYTHONDONTWRITEBYTECODE
export PALATE_TEST_SERVERS ?= $(CURDIR)/.servers
KAFKA := $(PALATE_TEST_SERVERS)/kafka
VALKEY := $(PALATE_TEST_SERVERS)/valkey
# One test process to a core, so their libraries get one thread each.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses logical --maxprocesses 4 \
	--dist loadgroup --no-loadscope-reorder
# Python's own allocator would hide overruns. ASan finds C++'s throw only if that is loaded first.
SANITIZED = PYTHONPATH=$(CURDIR)/build/sanitized PYTHONMALLOC=malloc \
	LD_PRELOAD="$(shell gcc -print-file-name=libasan.so) $(shell gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0
SANITIZED_TESTS := --capture=sys -k "not tl2cgen" $(patsubst %,tests/test_%.py,fuzz kernels forest sampling)

.PHONY: demo test test-all sanitize servers lint format install proto lock

demo: install
	$(BIN)/palate demo --data demo-data

test: lint
	$(PYTEST) --ignore tests/cluster --ignore tests/browser --ignore tests/clients

test-all: export PALATE_TEST_TRAINED := $(CURDIR)/build/trained
test-all: lint lint-clients servers
	rm -rf build/trained
	$(PYTEST)
	$(MAKE) sanitize

# The kernels' tests and the fuzzer, under ASan and UBSan. FUZZ gives bench.fuzz's arguments instead.
sanitize: install
	CC=$(CURDIR)/tests/fuzz/cc $(BIN)/python setup.py --quiet build \
		--build-lib build/sanitized --build-temp build/sanitized-objects
	$(SANITIZED) $(if $(FUZZ),$(BIN)/python -m bench.fuzz $(FUZZ),$(PYTEST) $(SANITIZED_TESTS))

servers: $(KAFKA) $(VALKEY)/bin/valkey-server

$(KAFKA): tests/cluster/pom.xml
	rm -rf $@ $@.part
	mvn --batch-mode --quiet --file $< -DoutputDirectory=$(abspath $@.part) \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	mv $@.part $@

$(VALKEY)/bin/valkey-server:
	@if found=$$(command -v valkey-server || command -v redis-server); then \
		mkdir -p $(@D) && ln -sf $$found $@; \
	elif command -v micromamba > /dev/null; then \
		micromamba create --quiet --yes --prefix $(abspath $(VALKEY)) --channel conda-forge valkey-server; \
	else echo "Install valkey-server or redis-server, or micromamba to fetch one." >&2; false; fi

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint ext/palate/_ext/*.pyx ext/palate/_ext/*.pxd
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	rm -rf build/stubs && mkdir -p build/stubs
	$(PROTOC) --python_out=build/stubs --pyi_out=build/stubs --grpc_python_out=build/stubs
	diff -r -x __init__.py -x __pycache__ build/stubs/palate/v1 server/palate/v1
	mkdir build/stubs/client && $(call client_stubs,build/stubs,build/stubs/client)
	diff -r -x __init__.py -x __pycache__ build/stubs/client $(CLIENT_STUBS)

format: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock setup.py $(KERNEL_SOURCES) | $(BIN)/uv
	@echo "Installing the libraries and compiling the kernels. The first time, this takes some minutes."
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock \
		--reinstall-package palate --editable ".[train,cluster,ray,dev]"
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv

proto: | $(BIN)/uv
	$(PROTOC) --python_out=server --pyi_out=server --grpc_python_out=server
	$(call client_stubs,server,$(CLIENT_STUBS))

lock: | $(BIN)/uv
	echo uv | $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate --output-file requirements.lock pyproject.toml -

include clients/clients.mk
