#   make test-postgres      builds the PostgreSQL extension, and tests it in a server of its own
#                           (Debian: postgresql-15 postgresql-server-dev-15)

.PHONY: test-postgres

test-postgres: install $(call tools,test postgres)
	$(PYTHON) -m pytest tests/postgres $(PYTEST_ARGS)
