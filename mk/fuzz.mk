#   make test-fuzz          a short, seeded run of each fuzzer; with FUZZ_SECONDS=600, a long one
#                           (Debian: clang and libclang-rt-dev)

CLANG ?= clang

.PHONY: test-fuzz

build/fuzz/runtime: $(call tools,build) FORCE
	$(BIN)/cmake -S runtime/cpp -B $@ -DOURO_TESTS=ON -DOURO_SANITIZE=ON -DOURO_FUZZ=ON \
	  -DCMAKE_C_COMPILER=$(CLANG) -DCMAKE_CXX_COMPILER=$(subst clang,clang++,$(CLANG)) \
	  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG='$(if $(FUZZ_SECONDS),-O1) -g1'
	$(BIN)/cmake --build $@ --target fuzz_bundle

test-fuzz: install build/fuzz/runtime $(call tools,test fuzz)
	$(PARALLEL_PYTEST) --dist worksteal tests/fuzz $(PYTEST_ARGS)
