.PHONY: demo
demo: dependencies ## build, and compare three policies on a generated workload
	@$(MAKE) $(PARALLEL) all
	$(BUILD)/kvsim run scenarios/examples/demo.json
