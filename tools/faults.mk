FAULT_SAMPLES ?= 50
FAULTS := $(BUILD)/tests/faults

.PHONY: test-faults
test-faults: dependencies ## fail allocations and writes in turn; FAULT_SAMPLES=0 fails every one
	@$(MAKE) $(PARALLEL) $(BUILD)/kvsim $(FAULTS)/faults $(FAULTS)/preload.so
	@KVSIM=$(abspath $(BUILD)/kvsim) $(FAULTS)/faults $(FAULTS)/preload.so $(FAULT_SAMPLES) '$(ONLY)'

$(FAULTS)/faults: $(patsubst %.c,$(BUILD)/library/obj/%.o,$(wildcard sim/base/*.c) \
		tests/faults/faults.c tests/support/command.c tests/support/testing.c)
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(LIBRARIES) -o $@

$(FAULTS)/preload.so: tests/faults/preload.c
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -fno-builtin -fPIC -shared $< -ldl -o $@
