GCOV ?= gcov
COVERAGE := $(BUILD)/coverage
COVERAGE_FLAGS := -Og --coverage
COVERAGE_TESTS = $(TEST_SOURCES:%.c=$(COVERAGE)/%)
VARIANTS += $(COVERAGE):COVERAGE_FLAGS

.PHONY: coverage
coverage: dependencies ## run the tests, and fail under 95% of the lines in sim/ or 90% of all
	@$(MAKE) $(PARALLEL) $(COVERAGE_TESTS) $(COVERAGE)/kvsim
	@find $(COVERAGE) -name '*.gcda' -delete
	@KVSIM=$(COVERAGE)/kvsim sh tools/run-tests.sh $(JOBS) $(COVERAGE_TESTS)
	@$(GCOV) --stdout $(SOURCES:%.c=$(COVERAGE)/obj/%.o) 2>/dev/null | \
		awk -v layers='$(LAYERS)' -v missed=$(COVERAGE)/missed.txt -f tools/coverage.awk
