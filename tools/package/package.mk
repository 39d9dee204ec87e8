# The shared library, installation and the packages. docs/install.md explains them.

.PHONY: install uninstall dist deb test-package

PREFIX ?= /usr/local
LIBDIR ?= lib
LDCONFIG ?= ldconfig

VERSION := $(shell sed -n 's/^.define TTRAIN_VERSION "\(.*\)"/\1/p' include/ttrain.h)
# Its number changes only if a release breaks programs that were built for an earlier one.
SONAME := libttrain.so.0
SHARED_LIBRARY := $(BUILD)/libttrain.so.$(VERSION)
# What a program on ttrain.h links with. Only the command uses lib/onnx/.
LIBRARY_LIBS = $(shell $(PKG_CONFIG) $1 --libs $(filter-out libprotobuf-c,$(PACKAGES))) $(SYSTEM_LIBS)

all: $(BUILD)/libttrain.so $(BUILD)/ttrain-manual

# The linker's list of exports: each function that the header declares.
$(BUILD)/exports.map: include/ttrain.h $(BUILD)/compile.flags
	$(call brief,write $@) $(CC) $(CPPFLAGS) -E -P $< | grep -o 'ttrain_[a-z0-9_]*(' | \
		awk -F '(' 'BEGIN {print "{ global:"} {print $$1 ";"} END {print "local: *; };"}' >$@

# clang leaves a sanitizer's own functions for the program to supply.
NO_UNDEFINED := $(if $(findstring -fsanitize=,$(CFLAGS)),,-Wl,--no-undefined)

$(SHARED_LIBRARY): $(call objects,$(filter-out lib/onnx/%,$(LIB_SOURCES))) $(BUILD)/exports.map \
		$(BUILD)/link.flags
	$(call brief,link $@) $(CC) $(CFLAGS) $(LDFLAGS) -shared $(NO_UNDEFINED) \
		-Wl,--gc-sections,-z,relro,-z,now \
		-Wl,-soname,$(SONAME),--version-script,$(BUILD)/exports.map $(filter %.o,$^) \
		$(call LIBRARY_LIBS) -o $@

$(BUILD)/libttrain.so: $(SHARED_LIBRARY)
	ln -sf $(<F) $(@D)/$(SONAME)
	ln -sf $(SONAME) $@

# It prints the man page and the completions from the command's own tables.
$(BUILD)/ttrain-manual: $(call objects,$(MANUAL_SOURCES) $(filter-out cli/main.c,$(CLI_SOURCES))) $(LIBRARY)
	$(LINK)

# Those make variables, as the environment of a script.
passing = $(foreach name,$1,$(name)=$(call quote,$($(name))))
PLACES = $(call passing,DESTDIR PREFIX LIBDIR LDCONFIG)
RELEASE = $(call passing,BUILD VERSION SONAME ABIS)
STATIC_LIBS = $(call LIBRARY_LIBS,--static)

install: all ## Install under PREFIX, inside DESTDIR if given
	@$(PLACES) $(RELEASE) $(call passing,STATIC_LIBS) tools/package/install.sh install

uninstall: ## Remove what was installed under PREFIX
	@$(PLACES) $(RELEASE) tools/package/install.sh uninstall

dist: ## Make the source tarball
	@$(RELEASE) tools/package/dist.sh

deb: all | need-deb ## Make a Debian package
	@$(RELEASE) $(call passing,STATIC_LIBS) tools/package/deb.sh

test-package: deb dist | need-package ## Install from the tarball, a clone and the .deb, and use each
	+$(RELEASE) tests/package/check.sh
