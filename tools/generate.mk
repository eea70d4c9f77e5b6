# Sources that the build writes: registries and compiled-in files.

# A registry lists every definition `const TYPE name = ` in the tree, so that a new policy part,
# router, feature, command or option group is one file. Include "registry/TYPE.inc" with ENTRY defined.
REGISTRY_TYPES := KvsimPart KvsimPolicy KvsimRouter FleetFeature Command OptionGroup
GENERATED += $(REGISTRY_TYPES:%=$(BUILD)/gen/registry/%.inc)

.PHONY: always
$(BUILD)/gen/registry/%.inc: always
	@mkdir -p $(@D)
	@grep -h '^const $* ' $(SOURCES) | sed -n 's/^const $* \([a-z0-9_]*\) =.*/ENTRY(\1)/p' >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

# $(call EMBED,NAME,FILES) writes "embedded/NAME.inc": a {"file name", bytes} row for each file.
define EMBED
GENERATED += $(BUILD)/gen/embedded/$(1).inc
$(BUILD)/gen/embedded/$(1).inc: $(2) $(sort $(dir $(2))) tools/embed.sh
	@mkdir -p $$(@D)
	@sh tools/embed.sh $(sort $(2)) >$$@
endef
