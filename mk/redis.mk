#   make test-redis         tests the allocator under Redis, other programs and a stress test
#                           (Debian: redis-server redis-tools sqlite3 libfaketime patchelf)

.PHONY: test-redis

test-redis: install $(call tools,test)
	$(PARALLEL_PYTEST) tests/redis $(PYTEST_ARGS)
