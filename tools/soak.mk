# The seeded properties of tests/reference, on an optimized build and many more trials.
SOAK_TRIALS ?= 1000000
SOAK_FIRST_SEED ?= 1
SOAK_PROPERTIES := test_fast_paths test_causality test_sound_results test_tier_properties \
	test_fleet_properties test_deployment_properties test_hybrid_agreement test_sglang

.PHONY: soak soak-agreement $(SOAK_PROPERTIES:%=soak-%) soak-results
soak: dependencies ## compare the engine with the reference on a million random scenarios
	@$(MAKE) $(PARALLEL) soak-agreement $(SOAK_PROPERTIES:%=soak-%) soak-results

soak-agreement: $(BUILD)/tests/reference/test_agreement
	KVSIM_FIRST_SEED=$(SOAK_FIRST_SEED) KVSIM_TRIALS=$(SOAK_TRIALS) $<

# Each of these replays a trial several times, so they take a twentieth as many.
$(SOAK_PROPERTIES:%=soak-%): soak-%: $(BUILD)/tests/reference/%
	KVSIM_FIRST_SEED=$(SOAK_FIRST_SEED) KVSIM_TRIALS=$$(($(SOAK_TRIALS) / 20)) $<

soak-results: $(BUILD)/kvsim
	sh tests/soak/largest_results.sh $<
