# The model and GPU catalogues are compiled in.
$(eval $(call EMBED,llms,$(wildcard models/llms/*.json)))
$(eval $(call EMBED,gpus,$(wildcard models/gpus/*.json)))
