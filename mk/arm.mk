#   make test-arm           the C++ tests, built for 64-bit Arm and run under qemu-aarch64
#                           (Debian: g++-aarch64-linux-gnu and qemu-user)

ARM_PREFIX ?= aarch64-linux-gnu-
QEMU_ARM ?= qemu-aarch64
# The folder whose lib/ has the C library that the cross compiler links against.
ARM_ROOT ?= $(realpath $(dir $(shell $(ARM_PREFIX)g++ -print-file-name=ld-linux-aarch64.so.1))..)

.PHONY: test-arm arm-tools

arm-tools:
	@for tool in $(ARM_PREFIX)g++ $(QEMU_ARM); do command -v $$tool >/dev/null || \
	  { echo "$$tool is missing: install g++-aarch64-linux-gnu and qemu-user" >&2; exit 1; }; done

# Cortex-A53 is plain ARMv8.0, so an instruction from a later version would fail.
build/arm: arm-tools $(call tools,build) FORCE
	$(BIN)/cmake -S integrations -B $@ -DOURO_WERROR=ON \
	  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_FLAGS=-Wno-psabi \
	  -DCMAKE_C_COMPILER=$(ARM_PREFIX)gcc -DCMAKE_CXX_COMPILER=$(ARM_PREFIX)g++ \
	  '-DCMAKE_CROSSCOMPILING_EMULATOR=$(QEMU_ARM);-cpu;cortex-a53;-L;$(ARM_ROOT)'
	$(BIN)/cmake --build $@

test-arm: build/arm
	$(BIN)/ctest --test-dir build/arm --parallel $(JOBS) --output-on-failure --no-tests=error
