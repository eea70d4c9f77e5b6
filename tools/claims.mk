# The predictive policy against its rivals. docs/predictive-claims.md quotes what it prints.
CLAIMS ?= baselines ablation rivals presets

.PHONY: claims
claims: $(BUILD)/kvsim ## measure the predictive policy on the traces in MEASURED_DATA
	@sh tests/claims/claims.sh $(BUILD)/kvsim '$(MEASURED_DATA)' $(CLAIMS)
