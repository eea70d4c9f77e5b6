BENCH ?= traces deployments routers studies conversation peer fleet sweep queue turns week

.PHONY: bench
bench: dependencies ## measure speed and memory; BENCH=traces is quick; BLIS=binary adds that peer
	@$(MAKE) $(PARALLEL) $(BUILD)/kvsim $(BUILD)/tests/bench/measure
	@BLIS='$(BLIS)' SIZES='$(SIZES)' sh tests/bench/bench.sh $(BUILD) $(BENCH)

$(BUILD)/tests/bench/measure: $(BUILD)/obj/tests/bench/measure.o
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(PROGRAM_FLAGS) $(LDFLAGS) $< -lm -o $@
