# The simulator against real servers' measurements.
VALIDATE_SOURCES := $(wildcard tests/validate/*.c)
# Some of the checks that tests/validate/main.c names, between commas. Empty is all.
CHECKS ?=

$(BUILD)/validate: $(VALIDATE_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/program.a
	$(QUIET)$(CC) $(PROGRAM_FLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

.PHONY: validate validate-sample
validate: $(BUILD)/validate ## refit to the measurements in MEASURED_DATA, and compare with them
	@mkdir -p $(BUILD)/refit
	@$(BUILD)/validate '$(MEASURED_DATA)' $(BUILD)/refit 0 '$(CHECKS)'

validate-sample: CHECKS = memory,timed,t4,fleet,sample
validate-sample: validate ## the part of that which CI runs
