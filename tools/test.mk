# Each tests/**/test_*.c is a cmocka program. The other sources in these folders support them all.
TEST_FOLDERS := $(wildcard tests/unit tests/reference tests/cli tests/support)
TEST_SOURCES := $(sort $(shell find $(TEST_FOLDERS) -name 'test_*.c'))
TEST_SUPPORT := $(sort $(shell find $(TEST_FOLDERS) -name '*.c' ! -name 'test_*'))
TEST_PROGRAMS := $(foreach source,$(TEST_SOURCES),\
	$(if $(findstring $(ONLY),$(source))$(if $(ONLY),,all),$(BUILD)/sanitize/$(source:.c=)))
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PARALLEL = $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$(JOBS)) --no-print-directory

.PHONY: dependencies test test-programs
dependencies: ## install GSL, cJSON, zlib, libyaml and cmocka if they are missing
	@CC='$(CC)' sh tools/dependencies.sh

test-programs: $(TEST_PROGRAMS) $(BUILD)/sanitize/kvsim

test: dependencies ## run the tests under ASan and UBSan; ONLY=text picks files by path
	@$(MAKE) $(PARALLEL) test-programs
	@KVSIM=$(BUILD)/sanitize/kvsim sh tools/run-tests.sh $(JOBS) $(TEST_PROGRAMS)
