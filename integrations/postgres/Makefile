# The extension, with PGXS. The runtime is linked into it, so the server needs nothing else.
#
#   make -C integrations/postgres               needs `ouroboros` and `pg_config` on the PATH
#   sudo make -C integrations/postgres install
#
# Without the Python package, set OURO_CFLAGS and OURO_LIBS for a runtime that CMake installed.

PG_CONFIG ?= pg_config
OURO_CFLAGS ?= $(shell ouroboros flags --cflags)
OURO_LIBS ?= $(shell ouroboros flags --libs --static)

MODULE_big = ouroboros
OBJS = $(addsuffix .o,checking drift estimate functions main models planner ranges usage)
EXTENSION = ouroboros
DATA = ouroboros--1.0.sql

PG_CPPFLAGS = $(OURO_CFLAGS)
PG_CFLAGS = -Wno-declaration-after-statement
# Our symbols from the runtime must not take the place of another library's.
SHLIB_LINK = -Wl,--exclude-libs,ALL $(OURO_LIBS)
override with_llvm = no

here := $(dir $(lastword $(MAKEFILE_LIST)))
vpath %.c $(here)src

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard $(here)src/*.h)
