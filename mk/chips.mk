#   make test-chips         exported C, bit for bit, on simulated Cortex-M and AVR microcontrollers
#                           (Debian: gcc-arm-none-eabi qemu-system-arm gcc-avr avr-libc simavr clang)

.PHONY: test-chips chip-tools

chip-tools:
	@for tool in arm-none-eabi-gcc qemu-system-arm avr-gcc simavr $${CLANG:-clang}; do \
	  command -v $$tool >/dev/null || \
	    { echo "$$tool is missing: 'make help' names the packages for test-chips" >&2; exit 1; }; \
	done

test-chips: chip-tools install $(call tools,test)
	$(PYTHON) -m pytest tests/chips $(PYTEST_ARGS)
