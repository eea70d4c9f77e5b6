# The workload presets are compiled in.
$(eval $(call EMBED,presets,$(wildcard traces/generator/presets/*.json)))
