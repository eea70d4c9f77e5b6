# The simulator against measured servers. docs/accuracy.md quotes what it prints.
VALIDATE_SOURCES := $(wildcard tests/validate/*.c)

$(BUILD)/validate: $(VALIDATE_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/program.a
	$(QUIET)$(CC) $(PROGRAM_FLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

.PHONY: validate
validate: $(BUILD)/validate ## compare the simulator with the measurements in MEASURED_DATA
	@$(BUILD)/validate '$(MEASURED_DATA)' $(BUILD)
