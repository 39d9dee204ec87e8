# Kills and injected faults: a test program of its own, since it replaces malloc and holds the command.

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
		$(addprefix tests/support/,files.c toy.c nothing_ran.c)) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(shell $(PKG_CONFIG) --libs criterion) \
		$(FAULTY_CALLS:%=-Wl,--wrap=%) -o $@
