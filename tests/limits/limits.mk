# Files past the limits of docs/reliability.md. Python's standard library writes them.

.PHONY: test-limits

# An emulator takes minutes over all the cases, so without a FILTER it gets those about sizes.
SIZE_CASES := *32_bits *overflows *exabyte *4_gib

# Runs the cases on program $1, under emulator $2 if there is one.
run_limits = python3 -B tests/limits/run.py $(if $2,--emulator $(call quote,$2)) $(if $(V),--verbose) \
	$1 $(foreach pattern,$(or $(FILTER),$(if $2,$(SIZE_CASES))),$(call quote,$(pattern)))

test-limits: $(PROGRAM) | need-python ## Give the program files past its limits, or some: FILTER='arrays/*'
	$(call run_limits,$<)
