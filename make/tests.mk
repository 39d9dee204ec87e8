# The tests beyond the main test program's. docs/development.md explains them.

# Without a FILTER, `make test` runs these too. Some of the pages' examples cap the memory, and a
# sanitizer cannot start under that.
ifeq ($(FILTER),)
test: examples $(if $(SANITIZED),,test-docs test-interface)
endif

# ---- The C examples, which see only the public header, and the checks of that header
#
# An example runs in $(BUILD)/examples, must succeed, and must print NAME.txt if there is one.

EXAMPLE_SOURCES := $(sort $(wildcard docs/examples/*.c))
EXAMPLES := $(EXAMPLE_SOURCES:docs/%.c=$(BUILD)/%)
EXAMPLE_WORDS_chat := '$(CURDIR)/tests/released/format-2/data/tiny' Hello
STRICT_WARNINGS := -Wall -Wextra -pedantic

.PHONY: examples

examples: $(EXAMPLES:%=%.txt) $(BUILD)/examples/header.ok ## Build and run the C examples

$(BUILD)/examples/header.ok: include/ttrain.h | need-test
	@mkdir -p $(@D)
	$(CC) -x c -std=c99 $(STRICT_WARNINGS) -Werror -fsyntax-only $<
	for standard in 11 20; do \
		$(CXX) -x c++ -std=c++$$standard $(STRICT_WARNINGS) -Werror -fsyntax-only $< || exit; done
	@touch $@

$(EXAMPLES): $(BUILD)/examples/%: docs/examples/%.c $(BUILD)/examples/ttrain.h $(LIBRARY)
	$(CC) -std=c99 $(STRICT_WARNINGS) -I$(@D) $(CFLAGS) $(LDFLAGS) $< $(LIBRARY) $(LIBS) -o $@

$(EXAMPLES:%=%.txt): $(BUILD)/examples/%.txt: $(BUILD)/examples/% $(wildcard docs/examples/*.txt)
	cd $(@D) && ./$* $(EXAMPLE_WORDS_$*) >$*.txt
	$(if $(wildcard docs/examples/$*.txt),diff docs/examples/$*.txt $@)

# ---- The pages' examples, links and options

.PHONY: test-docs

test-docs: all ## Run the pages' examples and check their links and options, or some: PAGES=README.md
	tests/docs/pages.sh $(PROGRAM) $(PAGES)
	CFLAGS=$(call quote,$(CFLAGS) $(LDFLAGS)) tests/docs/examples.sh $(BUILD) $(PAGES)

# ---- What the releases have offered to programs, which may only grow

.PHONY: test-interface test-interface-java record-interface

# Part $1 of the interface as it is now, into the target.
list_interface = @mkdir -p $(@D) && JAVA_HOME=$(JDK) tests/interface/list.sh $1 >$@
# Fails with the lines of each released part that the prerequisites lack.
check_interface = @for list in $^; do \
	! grep -vxFf $$list -H tests/interface/$${list\#\#*/} || \
	{ echo "A release offered these, so they must stay." >&2 && exit 1; }; done

$(BUILD)/interface/c.txt: include/ttrain.h $(wildcard tests/interface/*.sh tests/interface/*.awk)
	$(call list_interface,c)

$(BUILD)/interface/command.txt: $(PROGRAM) tests/interface/list.sh
	$(call list_interface,command $<)

$(BUILD)/interface/java.txt: $(JAR) tests/interface/list.sh
	$(call list_interface,java $<)

test-interface: $(BUILD)/interface/c.txt $(BUILD)/interface/command.txt
	$(check_interface)

# Java must also have a name for each status, event, ending and pause of the header's.
test-interface-java: $(BUILD)/interface/java.txt | $(BUILD)/interface/c.txt
	$(check_interface)
	@sed -nE '/OK|NO_PAUSE/d; s/^enum ttrain_(status|event|ending|pause): TTRAIN_(ERROR_|EVENT_|PAUSE_)?(\w*).*/\3/p' $| | \
		while read -r name; do grep -q " $$name$$" $< || { echo "Java lacks $$name" >&2 && exit 1; }; done

test-java: test-interface-java

record-interface: test-interface test-interface-java ## For a release: add what is new to tests/interface
	cp $(addprefix $(BUILD)/interface/,c.txt command.txt java.txt) tests/interface

# ---- Files past the limits of docs/checkpoint.md, which Python's standard library writes

.PHONY: test-limits

# An emulator takes minutes over all the cases, so without a FILTER it gets those about sizes.
SIZE_CASES := *32_bits *overflows *exabyte *4_gib

# Runs the cases on program $1, under emulator $2 if there is one.
run_limits = python3 -B tests/limits/run.py $(if $2,--emulator $(call quote,$2)) $(if $(V),--verbose) \
	$1 $(call quote_each,$(or $(FILTER),$(if $2,$(SIZE_CASES))))

test-limits: $(PROGRAM) | need-python ## Give the program files past its limits, or some: FILTER='arrays/*'
	$(call run_limits,$<)

# ---- ASan and UBSan: one build for the tests, the injected faults and the fuzzers

.PHONY: sanitize

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -DTT_UNROLL=

# Makes the goals that follow it in that build, and fails on any sanitizer's report.
SANITIZED_MAKE = tools/sanitized.sh $(BUILD)/sanitize/logs $(SUBMAKE) \
	BUILD=$(BUILD)/sanitize SANITIZED=yes CC=clang CFLAGS='-O1 -gline-tables-only -Werror $(SANITIZERS)'

# UBSan's checks of pointers double the time to compile the kernels, whose accesses ASan checks.
KERNEL_SANITIZERS := -fno-sanitize=alignment,null,object-size,pointer-overflow
# The fuzzers steer by the coverage of what handles files, not by that of the arithmetic, nor of
# dictionaries, whose probes differ from run to run.
UNSTEERED := lib/base/dictionary.c lib/text/tokenizer/table.c \
	lib/thread/% lib/kernel/% lib/compute/% cli/% tests/%
# Optimising these would take three times as long, and they compute little.
UNOPTIMISED := cli/% $(foreach folder,api base checkpoint cli format hub io layers model onnx passes \
	plan released spec text weights,tests/$(folder)/%)
# The further flags for source file $1.
sanitizer_flags = $(if $(SANITIZED),$(if $(filter lib/kernel/isa/%,$1),$(KERNEL_SANITIZERS)) \
	$(if $(filter-out $(UNSTEERED),$1),-fsanitize=fuzzer-no-link) $(if $(filter $(UNOPTIMISED),$1),-O0))

sanitize: | need-clang ## Run the tests under ASan and UBSan, built by clang with -Werror
	+$(SANITIZED_MAKE) test

# ---- Kills and injected faults: a program of its own, which replaces malloc and holds the command

.PHONY: test-faults faults sanitize-faults kills

KILLS ?= 1000
SEED ?= 1

# The calls that system.c and heap.c stand in for.
FAULTY_CALLS := open64 openat64 write lseek64 fsync rename close unlink unlinkat flock fcntl64 fchmod \
	fallocate64 fstatvfs64 stat64 access readlink mmap64 pthread_create zipOpenNewFileInZip64 \
	tt_arena_allocate tt_arena_print tt_arena_grow
RUN_FAULTS = TTRAIN=$(call quote,$(abspath $(PROGRAM))) SEED=$(SEED) $(BUILD)/ttrain-faults \
	--filter $(call quote,$(or $(FILTER),$1))

test-faults: $(PROGRAM) $(BUILD)/ttrain-faults ## Kill a few runs; fail each call of a save, and some allocations
	$(call RUN_FAULTS,*/*)

faults: $(PROGRAM) $(BUILD)/ttrain-faults ## Fail every allocation and system call of small runs in turn
	EXHAUSTIVE=yes $(call RUN_FAULTS,@(allocations|calls)/*)

sanitize-faults: | need-clang ## test-faults under ASan and UBSan
	+$(SANITIZED_MAKE) test-faults

kills: $(PROGRAM) $(BUILD)/ttrain-faults ## Kill runs KILLS times, at moments drawn from SEED
	KILLS=$(KILLS) $(call RUN_FAULTS,kills/*)

$(BUILD)/tests/faults/command.o: cli/main.c $(BUILD)/cli/main.o
	@mkdir -p $(@D)
	$(CC) $(call source_flags,$<) $(CFLAGS) -Dmain=run_command_line -Wno-missing-prototypes -c $< -o $@

$(BUILD)/ttrain-faults: $(BUILD)/tests/faults/command.o $(call objects,$(FAULT_SOURCES) \
		$(filter-out cli/main.c,$(CLI_SOURCES)) tests/cli/driver.c \
		$(addprefix tests/support/,files.c hub_folder.c toy.c nothing_ran.c)) $(LIBRARY)
	$(LINK) $(shell $(PKG_CONFIG) --libs criterion) $(FAULTY_CALLS:%=-Wl,--wrap=%)

# ---- A libFuzzer program for each tests/fuzz/NAME.c that has a NAME.sh to write its first inputs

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

# ---- ThreadSanitizer

.PHONY: test-races test-races-all

RACES := $(BUILD)/races

# The sanitizer sees no access that is masked or over 16 bytes, so only the portable kernels are
# built. They have the same bodies as the others.
RACE_LIBRARY := $(filter-out lib/onnx/% lib/kernel/isa/%,$(LIB_SOURCES)) $(ONNX_STAND_IN) \
	lib/kernel/isa/portable.c lib/kernel/isa/integer_portable.c tests/thread/rigs/spread.c
# Those of the tests that match $1, with their runner.
race_tests = tests/cross/runner.c cli/options.c $(filter-out %/nothing_ran.c, \
	$(filter $(addprefix tests/,support/% cli/driver.c $1),$(TEST_SOURCES)))
RACE_QUICK := $(call race_tests,thread/% compute/% ops/% api/test_promises.c data/pictures.c \
	data/test_images.c)
RACE_ALL := $(call race_tests,thread/% compute/% ops/% api/% data/% cli/%)
QUICK_PATTERNS := pool/* cancel/* whole_steps/* ops/* gemm/sums_* halves/* winograd/* \
	quantized/every_* promises/separate_* images/trains_* images/a_file_that_changes_* images/crop_*
race_objects = $(1:%.c=$(RACES)/%.o)

# The flags for source file $1. Optimising pays only in the loops. The operators' references run on
# one thread and take long, so they go unwatched.
race_flags = -gline-tables-only -Werror -DTT_PORTABLE_ONLY -DTT_UNROLL= -Itests/thread/rigs \
	$(if $(filter lib/kernel/isa/% tests/compute/%,$1),-O1,-O0) \
	$(if $(filter tests/ops/% tests/compute/%,$1),,-fsanitize=thread) \
	$(if $(filter lib/thread/% tests/%,$1),,-Dtt_parallel_for=spread_parallel_for) \
	$(if $(filter lib/compute/compute.c,$1),-Dtt_cores_find=spread_cores_find \
		-Dtt_kernels_usable=spread_kernels_usable)
RACE_LINK = $(call brief,link $@) clang -fsanitize=thread -no-pie $(LDFLAGS) -o $@ \
	$(filter %.o,$^) $(LIBS)

$(RACES)/%.o: %.c make/tests.mk | $(NEEDS) need-test need-clang
	@mkdir -p $(@D)
	$(call brief,compile $<) clang $(call race_flags,$<) $(call source_flags,$<) -MMD -MP -c $< -o $@

$(RACES)/ttrain: $(call race_objects,$(CLI_SOURCES) $(RACE_LIBRARY))
	$(RACE_LINK)

$(RACES)/quick: $(call race_objects,$(RACE_QUICK) $(RACE_LIBRARY))
$(RACES)/all: $(call race_objects,$(RACE_ALL) $(RACE_LIBRARY))
$(RACES)/quick $(RACES)/all:
	$(RACE_LINK) $(filter -Wl%,$(TEST_LIBS))

test-races: $(RACES)/ttrain $(RACES)/quick ## Run the tests of threads under ThreadSanitizer
	tests/thread/races.sh $(RACES)/quick $(call quote_each,$(QUICK_PATTERNS))

test-races-all: $(RACES)/ttrain $(RACES)/all ## Likewise all that run a model, or some: FILTER='suite/*'
	PARTIAL=$(if $(FILTER),yes) tests/thread/races.sh $(RACES)/all $(call quote,$(or $(FILTER),*))

-include $(patsubst %.c,$(RACES)/%.d,$(CLI_SOURCES) $(RACE_LIBRARY) $(RACE_ALL))

# ---- AVX-512 on a machine that lacks it

.PHONY: test-avx512

test-avx512: $(BUILD)/ttrain $(BUILD)/ttrain-tests | need-demo need-emulator ## Test AVX-512 under an emulator
	tools/avx512/check.sh $(BUILD) $(call quote,$(FASHION_MNIST)) $(call quote,$(or $(FILTER),ops/*))
