#   make test-kernel        builds the LinnOS module for Debian's kernels, and tests it in QEMU
#                           (Debian: qemu-system-x86 cpio kmod fio dmsetup libelf1)

.PHONY: test-kernel

test-kernel: install $(call tools,test)
	$(PYTHON) -m pytest tests/kernel $(PYTEST_ARGS)
