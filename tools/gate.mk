# kvsim gates its own policies. tests/gate/COMMAND-NAME.json is a scenario for that command, and its
# committed result has the same name in tests/gate/baselines/.
GATE_NAMES := run-example $(basename $(notdir $(wildcard tests/gate/*.json)))
GATE_RESULTS := $(GATE_NAMES:%=$(BUILD)/gate/%.json)
GATE_REPLAY = $(QUIET)mkdir -p $(@D) && \
	$(BUILD)/kvsim $(firstword $(subst -, ,$(@F))) $< --quiet --out $@ >/dev/null

$(BUILD)/gate/%.json: tests/gate/%.json $(BUILD)/kvsim
	$(GATE_REPLAY)

$(BUILD)/gate/run-example.json: scenarios/examples/compare.json $(BUILD)/kvsim
	$(GATE_REPLAY)

.PHONY: gate baselines
gate: $(GATE_RESULTS) ## fail if a policy does worse than in the committed baselines
	@status=0; for name in $(GATE_NAMES); do \
		report=$(BUILD)/gate/$$name; \
		if $(BUILD)/kvsim compare tests/gate/baselines/$$name.json $$report.json \
			--markdown $$report.md --junit $$report.xml >$$report.txt; \
		then echo "$$name: $$(sed '/^$$/,$$d' $$report.txt)"; \
		else echo "$$name:"; cat $$report.txt; status=1; fi; \
	done; \
	[ $$status -eq 0 ] || { echo 'If the change is meant, run `make baselines` and commit them.'; exit 1; }

baselines: $(GATE_RESULTS) ## renew the baselines of `make gate`
	cp $^ tests/gate/baselines/
