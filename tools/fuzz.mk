# Each tests/fuzz/fuzz_NAME.c is a libFuzzer target. Its seeds are in tests/fuzz/seeds/NAME/, and its
# dictionary, if it has one, is tests/fuzz/NAME.dict. Findings are left in build/fuzz/.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow \
	-fno-sanitize-recover=all -fno-omit-frame-pointer
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*$(ONLY)*.c))
FUZZ := $(BUILD)/fuzz

$(FUZZ)/obj/%.o: %.c | generated
	@mkdir -p $(@D)
	$(QUIET)$(FUZZ_CC) $(LANGUAGE) $(CPPFLAGS) $(FUZZ_FLAGS) -MMD -MP -c $< -o $@

$(FUZZ)/program.a: $(PROGRAM_SOURCES:%.c=$(FUZZ)/obj/%.o)
	@rm -f $@ && $(AR) qcsT $@ $^

$(FUZZ)/fuzz_%: $(FUZZ)/obj/tests/fuzz/fuzz_%.o $(FUZZ)/program.a
	$(QUIET)$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LIBRARIES) -o $@

-include $(shell find $(FUZZ)/obj -name '*.d' 2>/dev/null)

.PHONY: fuzz
fuzz: $(FUZZ_NAMES:%=$(FUZZ)/fuzz_%) ## fuzz the parsers, each target for FUZZ_SECONDS; needs clang
	@for name in $(FUZZ_NAMES); do \
		mkdir -p $(FUZZ)/corpus/$$name && \
		$(FUZZ)/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=30 \
			-artifact_prefix=$(FUZZ)/$$name- \
			$$(test -f tests/fuzz/$$name.dict && echo -dict=tests/fuzz/$$name.dict) \
			$(FUZZ)/corpus/$$name tests/fuzz/seeds/$$name || exit 1; \
	done
