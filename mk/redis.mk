#   make test-redis         tests the allocator under Redis, other programs and a stress test
#                           (Debian: redis-server redis-tools sqlite3)

.PHONY: test-redis

test-redis: install $(call tools,test)
	$(PYTHON) -m pytest tests/redis $(PYTEST_ARGS)
