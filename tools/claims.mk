# The predictive policy against its rivals. It fails if a claim of docs/predictive.md does not hold.
CLAIMS ?= agents components elsewhere presets grid

.PHONY: claims
claims: $(BUILD)/kvsim ## check the predictive policy's claims on the traces in MEASURED_DATA
	@sh tests/claims/claims.sh $(BUILD)/kvsim '$(MEASURED_DATA)' $(CLAIMS)
