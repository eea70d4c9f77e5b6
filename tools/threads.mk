THREAD_FLAGS := -O1 -g -fsanitize=thread
VARIANTS += $(BUILD)/thread:THREAD_FLAGS

.PHONY: test-threads
test-threads: dependencies ## run each threaded study under ThreadSanitizer
	@$(MAKE) $(PARALLEL) $(BUILD)/thread/kvsim
	@sh tests/threads/check.sh $(BUILD)/thread/kvsim
