BENCH ?= traces deployments routers studies conversation tune threads peer fleet sweep queue turns week

.PHONY: bench
bench: dependencies ## measure speed and memory; BENCH picks groups, ONLY rows, and SIZES=1 is quick
	@$(MAKE) $(PARALLEL) $(BUILD)/kvsim $(BUILD)/tests/bench/measure
	@BLIS='$(BLIS)' SIZES='$(SIZES)' ONLY='$(ONLY)' MEASURED_DATA='$(MEASURED_DATA)' \
		sh tests/bench/bench.sh $(BUILD) $(BENCH)

$(BUILD)/tests/bench/measure: $(BUILD)/obj/tests/bench/measure.o
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(PROGRAM_FLAGS) $(LDFLAGS) $< -lm -o $@
