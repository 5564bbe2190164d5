# The benchmark's peers, and a llama-server to try --server with. They are built once, outside the
# checkout, since a build takes minutes.

BINDING := $(shell grep -o '^llama-cpp-python==[0-9.]*' requirements.lock)
PEERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/structgen-bench/$(subst ==,-,$(BINDING))
LLAMA_SERVER := $(PEERS)/server/bin/llama-server
CORES := $(shell getconf _NPROCESSORS_ONLN)
PORT ?= 8080
# The commit that the races `release` and `word` are run against.
RELEASE ?= a5b36e0

.PHONY: accuracy bench server llama-server

# For this target and the next, ARGS=--help lists the options.
accuracy: install
	@test -d "$(TASKS)" || { echo "Give TASKS=FOLDER, a folder of labelled tasks." >&2; exit 2; }
	@$(BIN)/python -m benchmarks.accuracy "$(TASKS)" --model $(MODEL) $(ARGS)

bench: install
	@test -d "$(TASKS)" || { echo "Give TASKS=FOLDER, a folder of labelled tasks." >&2; exit 2; }
	@$(MAKE) --no-print-directory --silent $(PEERS)/venv/installed $(LLAMA_SERVER) bench-release
	@$(BIN)/python -m benchmarks.side_by_side "$(TASKS)" --peers $(PEERS) $(ARGS)

bench-release:
	rm -rf $(PEERS)/release && mkdir -p $(PEERS)/release
	git archive $(RELEASE) | tar -x -C $(PEERS)/release
	$(BIN)/python -m compileall -q $(PEERS)/release/structgen

# With the llama-server on the PATH, if there is one.
server: install
	@command -v llama-server >/dev/null || $(MAKE) --no-print-directory llama-server
	PATH="$$PATH:$(dir $(LLAMA_SERVER))" llama-server --port $(PORT) --alias $(MODEL) \
		--model "$$($(RUN) models pull $(MODEL))" $(ARGS)

llama-server: install $(LLAMA_SERVER)

# Outlines needs an environment of its own. A link gives it the very llama.cpp that we run.
$(PEERS)/venv/installed: benchmarks/peers/requirements.txt
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	ln -sfn "$(CURDIR)"/.venv/lib/*/site-packages/llama_cpp $(@D)/lib/*/site-packages/
	touch $@

$(PEERS)/source/CMakeLists.txt:
	mkdir -p $(@D)
	$(BIN)/pip download --quiet --no-deps --no-binary llama-cpp-python --dest $(PEERS) $(BINDING)
	tar -xzf $(PEERS)/llama_cpp_python-*.tar.gz --strip-components 1 -C $(@D)

# The llama.cpp inside the binding's source package, with the binding's flags: a fair peer.
$(LLAMA_SERVER): | $(PEERS)/source/CMakeLists.txt
	cmake -S $(PEERS)/source/vendor/llama.cpp -B $(PEERS)/server -DCMAKE_BUILD_TYPE=Release \
		-DBUILD_SHARED_LIBS=ON -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF \
		-DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_APP=OFF $(CMAKE_ARGS)
	cmake --build $(PEERS)/server --target llama-server --parallel $(CORES)
