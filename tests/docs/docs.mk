# The pages' examples, links and options.

.PHONY: test-docs

test-docs: all ## Run the pages' examples and check their links and options, or some: PAGES=README.md
	tests/docs/pages.sh $(PROGRAM) $(PAGES)
	CFLAGS=$(call quote,$(CFLAGS) $(LDFLAGS)) tests/docs/examples.sh $(BUILD) $(PAGES)

# Some examples cap the memory, and a sanitizer cannot start under that.
ifeq ($(FILTER)$(SANITIZED),)
test: test-docs
endif
