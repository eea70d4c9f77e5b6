PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*define KVSIM_VERSION "\(.*\)"/\1/p' sim/kvsim.h)
DIST := kvsim-$(VERSION)
DIST_FILES := Makefile README.md .ci .clang-format .clang-tidy .editorconfig .gitignore \
	$(LAYERS) docs examples python tests tools

.PHONY: install uninstall dist deb test-install test-docs
install: all ## install under PREFIX (/usr/local), inside DESTDIR if that is set
	@sh tools/install.sh install '$(BUILD)' '$(DESTDIR)' '$(PREFIX)' $(VERSION)

uninstall: ## remove what install put there
	@sh tools/install.sh uninstall '$(BUILD)' '$(DESTDIR)' '$(PREFIX)' $(VERSION)

dist: ## write the sources to build/kvsim-VERSION.tar.gz
	@mkdir -p $(BUILD)
	tar --sort=name --owner=0 --group=0 --numeric-owner --transform='s,^,$(DIST)/,' \
		-czf $(BUILD)/$(DIST).tar.gz $(DIST_FILES)

deb: all ## write a Debian package to build/
	@sh tools/deb.sh '$(BUILD)' $(VERSION)

test-install: dist deb ## install from the package, the tarball and a clone, and use each
	@sh tests/install/check.sh '$(BUILD)' $(VERSION) $(JOBS)

test-docs: all ## run every command that the README and the docs show
	@sh tests/install/docs.sh '$(BUILD)' README.md $(sort $(wildcard docs/*.md))
