# The copies of the last release's sources are left as they were.
C_FILES := $(filter-out tests/compat/release/%,\
	$(sort $(shell find $(LAYERS) $(wildcard tests tools examples) -name '*.[ch]')))
SHELL_FILES := .ci/run $(sort $(shell find $(LAYERS) $(wildcard tests tools examples) -name '*.sh'))
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))
TIDY_HEADERS ?= $(filter %.h,$(C_FILES))

.PHONY: lint format tidy compile_commands.json
lint: ## check formatting, the direction of includes, clang-tidy and shellcheck
	clang-format --dry-run --Werror $(C_FILES)
	sh tools/check-layers.sh
	shellcheck $(SHELL_FILES)
	@$(MAKE) $(PARALLEL) --keep-going tidy

tidy: $(TIDY_STAMPS)

$(BUILD)/tidy/%.ok: % .clang-tidy $(TIDY_HEADERS) | generated
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(LANGUAGE) -Isim >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

format: ## format the C sources
	@clang-format -i $(C_FILES)

compile_commands.json: ## write the compilation database for editors
	@for file in $(filter %.c,$(C_FILES)); do \
		printf '{"directory": "%s", "file": "%s", "command": "cc %s -c %s"},\n' \
			'$(CURDIR)' $$file '$(LANGUAGE)' $$file; \
	done | sed '1s/^/[/; $$s/,$$/]/' >$@
