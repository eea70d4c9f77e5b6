.PHONY: test-compat
test-compat: all ## check that the last release's plugins, programs and stored files still work
	@CC='$(CC)' sh tests/compat/check.sh '$(BUILD)'
