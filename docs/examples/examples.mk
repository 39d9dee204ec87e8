# The C examples, which see only the public header, and the checks of that header. An example runs in
# $(BUILD)/examples, must succeed, and must print NAME.txt if there is one.

EXAMPLE_SOURCES := $(sort $(wildcard docs/examples/*.c))
EXAMPLES := $(EXAMPLE_SOURCES:docs/%.c=$(BUILD)/%)
STRICT_WARNINGS := -Wall -Wextra -pedantic

.PHONY: examples

examples: $(EXAMPLES:%=%.txt) $(BUILD)/examples/header.ok ## Build and run the C examples

ifeq ($(FILTER),)
test: examples
endif

$(BUILD)/examples/ttrain.h: include/ttrain.h
	@mkdir -p $(@D)
	cp $< $@

$(BUILD)/examples/header.ok: include/ttrain.h | need-test
	@mkdir -p $(@D)
	$(CC) -x c -std=c99 $(STRICT_WARNINGS) -Werror -fsyntax-only $<
	for standard in 11 20; do \
		$(CXX) -x c++ -std=c++$$standard $(STRICT_WARNINGS) -Werror -fsyntax-only $< || exit; done
	@touch $@

$(EXAMPLES): $(BUILD)/examples/%: docs/examples/%.c $(BUILD)/examples/ttrain.h $(LIBRARY)
	$(CC) -std=c99 $(STRICT_WARNINGS) -I$(@D) $(CFLAGS) $(LDFLAGS) $< $(LIBRARY) $(LIBS) -o $@

$(EXAMPLES:%=%.txt): $(BUILD)/examples/%.txt: $(BUILD)/examples/% $(wildcard docs/examples/*.txt)
	cd $(@D) && ./$* >$*.txt
	$(if $(wildcard docs/examples/$*.txt),diff docs/examples/$*.txt $@)
