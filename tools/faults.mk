FAULT_SAMPLES ?= 50
FAULTS := $(BUILD)/tests/faults

.PHONY: test-faults
test-faults: dependencies ## fail allocations and writes in turn; FAULT_SAMPLES=0 fails every one
	@$(MAKE) $(PARALLEL) $(BUILD)/kvsim $(FAULTS)/faults $(FAULTS)/preload.so
	@KVSIM=$(abspath $(BUILD)/kvsim) $(FAULTS)/faults $(FAULTS)/preload.so $(FAULT_SAMPLES) '$(ONLY)'

$(FAULTS)/faults: $(addprefix $(BUILD)/obj/tests/,faults/faults.o support/command.o support/testing.o) \
		$(BUILD)/program.a
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(LIBRARIES) -o $@

$(FAULTS)/preload.so: tests/faults/preload.c
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -fno-builtin -fPIC -shared $< -ldl -o $@
