#   make test-julia         the Julia package's tests (Julia 1.12 or later, libsodium; JULIA=path/to/julia)

JULIA ?= julia

.PHONY: test-julia julia-tools

julia-tools:
	@command -v "$(JULIA)" >/dev/null || \
	  { echo "Julia 1.12 or later is needed: make test-julia JULIA=path/to/julia" >&2; exit 1; }

# The package has no dependencies, so it needs no registry. The colon keeps Julia's own depots.
test-julia: julia-tools $(INSTALLED)
	PYTHONPATH=tests $(PYTHON) tests/hosts/samples.py build/julia/samples
	OURO_LIBRARY="$$($(PYTHON) -c 'from ouroboros.installation import *; print(shared_library())')" \
	  OURO_SAMPLES=build/julia/samples JULIA_DEPOT_PATH="$(CURDIR)/build/julia/depot:" \
	  "$(JULIA)" --startup-file=no --threads=3 --project=bindings/julia bindings/julia/test/runtests.jl
