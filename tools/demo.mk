.PHONY: demo
demo: dependencies ## build, and compare the policies on generated coding agents
	@$(MAKE) $(PARALLEL) all
	$(BUILD)/kvsim run scenarios/examples/agents.json
	@printf '\nThe best that today'"'"'s engines can nearly be set to, on the same requests:\n'
	$(BUILD)/kvsim run scenarios/examples/agents.json --policy lru:order=longest-prefix --max-num-seqs 2
