# `make help` lists the targets; docs/development.md explains them.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
FASHION_MNIST ?= /usr/share/datasets/fashion-mnist
ONNX_SCHEMA ?= /usr/include/onnx/onnx.proto
PROTOC_C ?= protoc-c

quote = '$(subst ','\'',$1)'
quote_each = $(foreach word,$1,$(call quote,$(word)))
SUBMAKE = $(MAKE) --no-print-directory

# Starts a recipe line, and shows $1 in place of it. V=1 shows the line, and -s neither.
brief = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@echo $1 &&)

# IMAGES=no leaves out the decoders, and the need for their libraries. So does a plain build on a
# machine that lacks them.
ifeq ($(IMAGES)$(filter-out all install deb,$(MAKECMDGOALS)),)
ifneq ($(shell $(PKG_CONFIG) --exists libjpeg spng libexif 2>/dev/null && echo found),found)
$(info Building without JPEG and PNG input, for want of their libraries; `make setup` installs them.)
IMAGES := no
endif
endif
NO_IMAGES := $(filter no,$(IMAGES))
# Likewise ONNX=no leaves out import and export, and the need for protobuf-c and ONNX's schema.
ifeq ($(ONNX)$(filter-out all install deb,$(MAKECMDGOALS)),)
ifneq ($(shell $(PKG_CONFIG) --exists libprotobuf-c 2>/dev/null && test -f $(call quote,$(ONNX_SCHEMA)) && \
	command -v $(PROTOC_C) >/dev/null && echo found),found)
$(info Building without ONNX, for want of protobuf-c or ONNX's schema; `make setup` installs them.)
ONNX := no
endif
endif
NO_ONNX := $(filter no,$(ONNX))
export CC CXX PKG_CONFIG FASHION_MNIST NO_IMAGES NO_ONNX ONNX_SCHEMA PROTOC_C
# No check or benchmark leaves quantised weights in the user's own cache.
export TTRAIN_CACHE := $(abspath $(BUILD)/quantized)

# What asks pkg-config is expanded only in recipes, since `make setup all` may start without it.
PACKAGES := libcjson minizip zlib libutf8proc libpcre2-8 $(if $(NO_IMAGES),,libjpeg spng libexif) \
	$(if $(NO_ONNX),,libprotobuf-c)
PACKAGE_FLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
SYSTEM_LIBS := -pthread -ldl -lm
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(SYSTEM_LIBS)
# See tests/support/allocations.h.
TEST_LIBS = $(shell $(PKG_CONFIG) --libs criterion) \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
# One set of objects serves the static library and the shared ones. Without interposition, the
# compiler inlines and calls as it would in a program.
SHAREABLE := -fPIC -fno-semantic-interposition
BASE_FLAGS := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -pthread -Iinclude $(WARNINGS) \
	$(SHAREABLE) $(if $(NO_IMAGES),-DTTRAIN_NO_IMAGES)
# The flags for source file $1. cli/ sees only include/.
source_flags = $(BASE_FLAGS) $(if $(filter cli/%,$1),-Icli,-Ilib) $(if $(filter tests/%,$1),-Itests) \
	$(if $(filter $(MANUAL_SOURCES),$1),-Icli) \
	$(if $(filter $(ONNX_SOURCES) lib/hub/architecture.c,$1),-isystem $(GENERATED)) $(PACKAGE_FLAGS) $(CPPFLAGS)

# The recipe for a program.
LINK = $(call brief,link $@) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

# The files under folders $1 that match $2.
find = $(sort $(shell find $(wildcard $1) -name '$2'))
# Recipe lines that write command $1's output, or text $1, to the target. They leave it untouched
# if it is the same, so that what depends on it is rebuilt only after a change. The temporary file
# has the shell's process id, since another make may be at work in the same folder.
update = mkdir -p $(@D) && trap 'rm -f $@.$$$$' EXIT && $1 >$@.$$$$ && \
	{ cmp -s $@.$$$$ $@ || mv $@.$$$$ $@; }
record = $(call update,printf '%s\n' $(call quote,$(strip $1)))

# What needs protobuf-c. Without it, one file stands in and says so.
ONNX_STAND_IN := lib/onnx/absent.c
ONNX_SOURCES := $(filter-out $(ONNX_STAND_IN),$(call find,lib/onnx tests/onnx,*.c)) tests/fuzz/onnx.c
LEFT_OUT := $(if $(NO_ONNX),$(ONNX_SOURCES),$(ONNX_STAND_IN))
GENERATED := $(BUILD)/generated

LIB_SOURCES := $(filter-out $(LEFT_OUT) lib/predict_only/%,$(call find,lib,*.c))
CLI_SOURCES := $(call find,cli,*.c)
# These folders of tests/ have programs of their own.
APART := $(foreach folder,cross faults fuzz java thread/rigs,tests/$(folder)/%)
TEST_SOURCES := $(filter-out $(APART) $(LEFT_OUT),$(call find,tests,*.c))
FAULT_SOURCES := $(sort $(wildcard tests/faults/*.c))
FUZZ_SOURCES := $(filter-out $(LEFT_OUT),$(wildcard tests/fuzz/*.c))
BENCH_SOURCES := $(sort $(wildcard bench/*.c))
MANUAL_SOURCES := $(sort $(wildcard tools/package/*.c))
SOURCES := $(LIB_SOURCES) $(CLI_SOURCES) $(TEST_SOURCES) $(FAULT_SOURCES) $(FUZZ_SOURCES) \
	$(BENCH_SOURCES) $(MANUAL_SOURCES) $(wildcard tests/thread/rigs/*.c)
objects = $(1:%.c=$(BUILD)/%.o)

# The device build sets these otherwise.
PROGRAM := $(BUILD)/ttrain
LIBRARY := $(BUILD)/libttrain.a
NEEDS := need-build

# `make -j setup test` must finish installing before it starts anything else.
AFTER_SETUP := $(filter setup,$(MAKECMDGOALS))

# One goal uses every core, unless -j says otherwise. Several may depend on their order.
ifeq ($(MAKELEVEL)$(word 2,$(filter-out setup,$(MAKECMDGOALS))),0)
MAKEFLAGS += $(if $(filter -j% --jobs%,$(shell echo $$MAKEFLAGS)),,-j$(shell nproc 2>/dev/null || echo 1))
endif

.PHONY: all setup test demo clean help FORCE
.DELETE_ON_ERROR:
.SUFFIXES:

all: $(LIBRARY) $(PROGRAM) ## Build the program and the libraries

setup: ## Install what is missing to build, test and run the demo
	@tools/packages.sh install build test demo

test: all $(BUILD)/ttrain-tests ## Run the tests, or some: FILTER='suite/*'
	TTRAIN=$(call quote,$(abspath $(BUILD)/ttrain)) $(BUILD)/ttrain-tests \
		$(if $(FILTER),--filter $(call quote,$(FILTER)))

demo: $(BUILD)/ttrain | need-demo ## Train a CNN on Fashion-MNIST and print its test accuracy
	$< train models/fashion-cnn.json --data $(call quote,$(FASHION_MNIST)) \
		--out $(BUILD)/fashion-cnn.ttrain --force
	$< eval $(BUILD)/fashion-cnn.ttrain --data $(call quote,$(FASHION_MNIST))

clean: ## Remove everything that was built
	rm -rf $(BUILD)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

# need-GROUP stops with advice if a group in tools/packages.sh is incomplete.
need-%: FORCE | $(AFTER_SETUP)
	@tools/packages.sh check $*

$(BUILD)/compile.flags: FORCE | $(NEEDS)
	@$(call record,$(CC) $(BASE_FLAGS) $(PACKAGE_FLAGS) $(CPPFLAGS) $(CFLAGS))

# With the list of sources, so that a deleted file leaves the archive and the programs.
$(BUILD)/link.flags: FORCE | $(NEEDS)
	@$(call record,$(AR) $(LDFLAGS) $(LIBS) $(SOURCES))

$(BUILD)/%.o: %.c $(BUILD)/compile.flags
	@mkdir -p $(@D)
	$(call brief,compile $<) $(CC) $(call source_flags,$<) $(CFLAGS) $(call sanitizer_flags,$<) \
		-MMD -MP -c $< -o $@

$(call objects,$(TEST_SOURCES) $(FAULT_SOURCES)): | need-test

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: $(GENERATED)/%.proto
	$(PROTOC_C) --proto_path=$(@D) --c_out=$(@D) $<

# A copy, so that the generated names are the same whatever the schema's file is called.
$(GENERATED)/onnx.proto: FORCE | $(NEEDS)
	@$(call update,cat $(call quote,$(ONNX_SCHEMA)))

$(GENERATED)/onnx.pb-c.o: $(GENERATED)/onnx.pb-c.c $(BUILD)/compile.flags
	$(call brief,compile $<) $(CC) $(SHAREABLE) $(PACKAGE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(call objects,$(ONNX_SOURCES)) $(ONNX_SOURCES:%.c=$(BUILD)/tidy/%.ok): $(GENERATED)/onnx.pb-c.h

# java/CMakeLists.txt has its own way to this.
$(GENERATED)/architectures.inc: FORCE
	@$(call update,awk -f tools/embed.awk $(sort $(wildcard lib/hub/architectures/*.json)))

$(BUILD)/lib/hub/architecture.o $(BUILD)/tidy/lib/hub/architecture.ok: $(GENERATED)/architectures.inc

$(LIBRARY): $(call objects,$(LIB_SOURCES)) $(if $(NO_ONNX),,$(GENERATED)/onnx.pb-c.o) \
		$(BUILD)/link.flags
	@rm -f $@
	$(call brief,archive $@) $(AR) qcs $@ $(filter %.o,$^)

$(PROGRAM): $(call objects,$(CLI_SOURCES)) $(LIBRARY)
	$(LINK)

# With the table of options, so that the tests read messages as the command words them.
$(BUILD)/ttrain-tests: $(call objects,$(TEST_SOURCES) cli/options.c) $(LIBRARY)
	$(LINK) $(TEST_LIBS)

# A copy of the public header, for what must see no other.
$(BUILD)/%/ttrain.h: include/ttrain.h
	@mkdir -p $(@D)
	cp $< $@

# Each uses variables of those before it.
include make/device.mk make/package.mk make/tests.mk make/tools.mk

-include $(SOURCES:%.c=$(BUILD)/%.d)
