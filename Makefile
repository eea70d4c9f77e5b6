# `make help` lists the targets. Everything is built under build/.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

BUILD ?= build
# Real traces and measurements, which are not in the repository.
MEASURED_DATA ?= ../shared/data
# Vectorizing the engine's small structs costs more in stalls than it saves.
CFLAGS ?= -O3 -fno-tree-slp-vectorize -g
# Link-time optimization where the toolchain has it; LTO= turns it off.
ifeq ($(origin LTO),undefined)
LTO := $(shell echo 'int main(void) { return 0; }' | \
	$(CC) -flto=auto -x c - -o /dev/null 2>/dev/null && echo -flto=auto)
endif
PROGRAM_FLAGS = $(CFLAGS) $(LTO)
# clang takes an external definition that is marked inline for an inline definition, and warns.
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wvla -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wundef -Wno-static-in-inline \
	$(if $(WERROR),-Werror)
# No fused multiply-add: results must not depend on the processor or the compiler.
LANGUAGE := -std=c11 -D_XOPEN_SOURCE=700 -ffp-contract=off -I. -I$(BUILD)/gen
SANITIZERS := -O1 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	-fno-omit-frame-pointer
LIBRARIES := -lgsl -lgslcblas -lcjson -lyaml -lz -lm -ldl -pthread

LAYERS := sim models traces scenarios analysis
SOURCES := $(sort $(shell find $(LAYERS) -name '*.c'))
MAIN := analysis/cli/main.c
PROGRAM_SOURCES := $(filter-out $(MAIN),$(SOURCES))
LIBRARY_SOURCES := $(filter sim/%,$(SOURCES))

# Files that must exist before anything compiles. tools/*.mk add to the list.
GENERATED :=
# Builds with other flags, as FOLDER:VARIABLE. tools/*.mk add to this list too.
VARIANTS := $(BUILD):PROGRAM_FLAGS $(BUILD)/library:CFLAGS $(BUILD)/sanitize:SANITIZERS
include tools/generate.mk
include $(filter-out tools/generate.mk,$(sort $(wildcard tools/*.mk)))

# Rules depend on this target, since the list is whole only here.
generated: $(GENERATED)

.PHONY: all clean generated help
all: $(BUILD)/kvsim $(BUILD)/libkvsim.a ## build build/kvsim and build/libkvsim.a

# $(1): the variant's folder; $(2): the variable that holds its flags.
define VARIANT
$(1)/obj/%.o: %.c | generated
	@mkdir -p $$(@D)
	$$(QUIET)$$(CC) $$(LANGUAGE) $$(WARNINGS) $$(CPPFLAGS) $$($(2)) -MMD -MP -c $$< -o $$@

$(1)/program.a: $$(PROGRAM_SOURCES:%.c=$(1)/obj/%.o)
	@rm -f $$@ && $$(AR) qcsT $$@ $$^

$(1)/kvsim: $$(SOURCES:%.c=$(1)/obj/%.o)
	$$(QUIET)$$(CC) $$($(2)) $$(LDFLAGS) $$^ $$(LIBRARIES) -o $$@

$(1)/tests/%: $(1)/obj/tests/%.o $$(TEST_SUPPORT:%.c=$(1)/obj/%.o) $(1)/program.a
	@mkdir -p $$(@D)
	$$(QUIET)$$(CC) $$($(2)) $$(LDFLAGS) $$^ -lcmocka $$(LIBRARIES) -o $$@

-include $$(shell find $(1)/obj -name '*.d' 2>/dev/null)
endef
QUIET = $(if $(V),,@echo '  $@';)
$(foreach variant,$(VARIANTS),$(eval \
	$(call VARIANT,$(firstword $(subst :, ,$(variant))),$(lastword $(subst :, ,$(variant))))))

# One object with only the kvsim_ names exported, so that the rest cannot clash with a program's.
# Without GNU objcopy, the archive holds the objects as they are.
OBJCOPY ?= $(shell command -v objcopy)
$(BUILD)/libkvsim.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/library/obj/%.o)
	$(QUIET)rm -f $@ && $(AR) qcs $@ $^
	@[ -z '$(OBJCOPY)' ] || { \
		$(LD) -r $$(sed -n 's/^[A-Za-z].*\(kvsim_[a-z_]*\)(.*/-u \1/p' sim/kvsim*.h) $@ \
			-o $(BUILD)/kvsim.o && \
		$(OBJCOPY) --wildcard --keep-global-symbol='kvsim_*' $(BUILD)/kvsim.o && \
		rm $@ && $(AR) qcs $@ $(BUILD)/kvsim.o; }

clean: ## remove everything that was built
	rm -rf $(BUILD) compile_commands.json

help: ## list the targets
	@sed -n 's/^\([a-z_.-]*\):.*## \(.*\)/\1|\2/p' Makefile tools/*.mk | sort | \
		awk -F'|' '{printf "  make %-22s %s\n", $$1, $$2}'
