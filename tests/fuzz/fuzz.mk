# A libFuzzer program for each tests/fuzz/NAME.c that has a NAME.sh to write its first inputs.

.PHONY: fuzz test-fuzz fuzzers

FUZZERS ?= $(basename $(notdir $(wildcard $(FUZZ_SOURCES:.c=.sh))))
FUZZ_SUPPORT := $(foreach source,$(FUZZ_SOURCES),$(if $(wildcard $(source:.c=.sh)),,$(source)))
FUZZ_SECONDS ?= 300

fuzz: | need-clang ## Fuzz each reader for FUZZ_SECONDS, or some: FUZZERS='spec csv'
	+$(SANITIZED_MAKE) fuzzers FUZZ_MODE=$(FUZZ_SECONDS)

test-fuzz: | need-clang ## Run each fuzzer briefly, from a fixed seed
	+$(SANITIZED_MAKE) fuzzers FUZZ_MODE=quick

fuzzers: $(FUZZERS:%=run-fuzzer-%)

run-fuzzer-%: $(BUILD)/fuzz/%/fuzzer $(PROGRAM) FORCE
	tests/fuzz/run.sh $(BUILD) $* $(FUZZ_MODE)

.PRECIOUS: $(BUILD)/fuzz/%/fuzzer $(BUILD)/%.o
$(BUILD)/fuzz/%/fuzzer: $(BUILD)/tests/fuzz/%.o $(call objects,$(FUZZ_SUPPORT)) $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $(filter %.o,$^) $(LIBRARY) $(LIBS) -Wl,--wrap=mmap64,--wrap=fsync -o $@

$(BUILD)/fuzz/onnx/fuzzer: $(BUILD)/tests/onnx/graph.o
