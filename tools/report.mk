# The report's style sheet and script are compiled in.
REPORT_SCRIPT := analysis/render/html/report.js
$(eval $(call EMBED,report,analysis/render/html/report.css $(REPORT_SCRIPT)))

.PHONY: lint-script test-browser
# Debian's eslint keeps its modules where only Debian's own Node.js looks.
lint-script: export NODE_PATH := $(NODE_PATH):/usr/share/nodejs
lint-script: ## check the report's script and its types; needs eslint and tsc
	eslint --no-eslintrc --config tools/eslint.json --format unix \
		$(REPORT_SCRIPT) tests/browser/probe.js
	tsc --allowJs --checkJs --strict --noEmit --target es2020 --lib es2020,dom,dom.iterable \
		--skipLibCheck $(REPORT_SCRIPT) tests/browser/probe.js

test-browser: $(BUILD)/kvsim ## open a report of every study in headless Chromium, and check it
	sh tests/browser/check.sh $(BUILD)/kvsim $(BUILD)/browser
