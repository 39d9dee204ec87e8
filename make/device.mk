# Phones: the program for one, and its tests on a real one and under qemu.

# ---- The device build (docs/android.md)
#
# It runs the Makefile's own rules again in a folder of its own, with a cross compiler:
# `$(DEVICE_MAKE) FILE`, after android-dependencies, makes FILE under $(DEVICE_BUILD).

.PHONY: android android-dependencies android-check android-traps

ABI ?= arm64
BLAS ?= none
ANDROID_CFLAGS ?= -O2 -g
# The toolchain, and the dependencies' sources and builds. Several trees may share it.
ANDROID_CACHE ?= $(BUILD)/android-cache
# Android 7 is the first whose 32-bit stdio has 64-bit offsets.
ANDROID_API ?= 24
ZIG_VERSION := 0.13.0

ABIS := arm64 armeabi-v7a x86_64
DEVICE_ABI := $(ABI:arm64-v8a=arm64)
DEVICE_BUILD := $(BUILD)/android-$(DEVICE_ABI)

# Each is in dependency.sh and notice.sh. A library comes before those that it calls.
DEVICE_LIBRARIES := $(if $(NO_IMAGES),,jpeg spng exif) $(if $(NO_ONNX),,protobuf) cjson minizip \
	zlib utf8proc pcre2 $(filter openblas,$(BLAS))

ifdef ANDROID_NDK_HOME
NDK_TARGET.arm64 := aarch64-linux-android
NDK_TARGET.armeabi-v7a := armv7a-linux-androideabi
NDK_TARGET.x86_64 := x86_64-linux-android
NDK_BIN := $(firstword $(wildcard $(ANDROID_NDK_HOME)/toolchains/llvm/prebuilt/*/bin))
DEVICE_TOOLCHAIN := need-ndk
DEVICE_CC := $(NDK_BIN)/clang --target=$(NDK_TARGET.$(DEVICE_ABI))$(ANDROID_API) -fPIC \
	$(if $(filter armeabi-v7a,$(DEVICE_ABI)),-mfpu=neon)
# The static bionic is that of the NDK's newest level, and needs that level's start-up code.
NDK_LINK_TARGET = --target=$(NDK_TARGET.$(DEVICE_ABI))$(shell \
	ls $(NDK_BIN)/../sysroot/usr/lib/aarch64-linux-android | sort -n | tail -n 1)
DEVICE_AR := $(NDK_BIN)/llvm-ar
DEVICE_RUNTIME := ndk $(NDK_BIN)/..
OBJCOPY ?= $(NDK_BIN)/llvm-objcopy
else
ZIG_TARGET.arm64 := aarch64-linux-musl
ZIG_TARGET.armeabi-v7a := arm-linux-musleabihf -mcpu=generic+v7a+neon
# evex512 adds no instruction: it lets the functions that ask for AVX-512 use whole registers.
ZIG_TARGET.x86_64 := x86_64-linux-musl -mcpu=x86_64+evex512
ZIG := $(ANDROID_CACHE)/zig-$(ZIG_VERSION)/zig
DEVICE_TOOLCHAIN := $(ZIG)
# Only a debugger unwinds this program's stack, and it finds its tables in ttrain.debug.
DEVICE_CC := $(ZIG) cc -target $(ZIG_TARGET.$(DEVICE_ABI)) -fno-sanitize=undefined \
	-fno-unwind-tables -fno-asynchronous-unwind-tables
DEVICE_AR := $(ZIG) ar
DEVICE_RUNTIME := zig $(dir $(ZIG))
OBJCOPY ?= llvm-objcopy
export ZIG_GLOBAL_CACHE_DIR := $(abspath $(ANDROID_CACHE))/zig-cache
export ZIG_LOCAL_CACHE_DIR := $(abspath $(ANDROID_CACHE))/zig-cache

$(ZIG): | need-python
	@tools/android/fetch.sh zig $(ZIG_VERSION) $(@D)
endif
DEVICE_CC += -ffunction-sections -fdata-sections
export OBJCOPY

# Named after the compiler and the recipes, so that a change to either starts afresh.
DEVICE_PREFIX := $(ANDROID_CACHE)/$(DEVICE_ABI)-$(firstword \
	$(shell echo $(call quote,$(DEVICE_CC)) | cat - tools/android/dependency.sh | cksum))
DEVICE_ARCHIVES := $(DEVICE_LIBRARIES:%=$(DEVICE_PREFIX)/%/library.a)

DEVICE_LDFLAGS = -static -Wl,--gc-sections,--build-id=sha1 -Wl,-z,max-page-size=16384 \
	$(NDK_LINK_TARGET)

DEVICE_MAKE = $(SUBMAKE) BUILD=$(DEVICE_BUILD) ANDROID_CACHE=$(ANDROID_CACHE) \
	NEEDS=need-android CC='$(DEVICE_CC)' AR='$(DEVICE_AR)' CFLAGS=$(call quote,$(ANDROID_CFLAGS)) \
	CPPFLAGS='-DHAS_ADB=0 -DTTRAIN_$(if $(filter openblas,$(BLAS)),LINK,NO)_OPENBLAS' \
	PACKAGE_FLAGS='$(DEVICE_LIBRARIES:%=-isystem $(DEVICE_PREFIX)/%/include)' \
	LDFLAGS='$(DEVICE_LDFLAGS)' LIBS='$(DEVICE_ARCHIVES) -lm' \
	PROGRAM=$(DEVICE_BUILD)/ttrain.full LIBRARY=$(DEVICE_BUILD)/libttrain-core.a

.PHONY: need-device-options need-ndk
need-device-options:
	$(if $(filter $(ABIS),$(DEVICE_ABI)),,$(error ABI is "$(ABI)"; it must be one of: $(ABIS)))
	$(if $(filter-out none openblas,$(BLAS)),$(error BLAS is "$(BLAS)"; it must be openblas or none))
	$(if $(word 2,$(ANDROID_CACHE)),$(error make cannot use "$(ANDROID_CACHE)": set ANDROID_CACHE \
		to a folder whose path has no space))

need-ndk:
	$(if $(wildcard $(NDK_BIN)/clang),,$(error ANDROID_NDK_HOME is "$(ANDROID_NDK_HOME)", which has \
		no toolchains/llvm/prebuilt/*/bin/clang: name an NDK of r23 or later, in a path without \
		spaces, or unset it to build with musl))

$(DEVICE_PREFIX)/%/library.a: | need-device-options need-android $(DEVICE_TOOLCHAIN)
	@CC='$(DEVICE_CC)' AR='$(DEVICE_AR)' ABI=$(DEVICE_ABI) \
		tools/android/dependency.sh $* $(ANDROID_CACHE)/sources $(@D)

android-dependencies: need-device-options $(DEVICE_TOOLCHAIN) $(DEVICE_ARCHIVES)

android: android-dependencies ## Build for a phone: ABI=arm64|armeabi-v7a|x86_64 BLAS=none|openblas
	+@$(DEVICE_MAKE) $(DEVICE_BUILD)/ttrain.full
	@tools/android/notice.sh $(ANDROID_CACHE)/sources $(DEVICE_RUNTIME) $(DEVICE_LIBRARIES) \
		>$(DEVICE_BUILD)/NOTICE
	+@$(SUBMAKE) $(DEVICE_BUILD)/ttrain \
		$(if $(ANDROID_NDK_HOME),$(DEVICE_BUILD)/libttrain.a)

$(DEVICE_BUILD)/ttrain: $(DEVICE_BUILD)/ttrain.full
	rm -f $(@D)/libttrain.a
	$(OBJCOPY) --only-keep-debug $< $@.debug
	chmod -x $@.debug
	$(OBJCOPY) --strip-all --add-gnu-debuglink=$@.debug $< $@

# It is removed whenever the program changes. The L modifier adds an archive's members, not the archive.
$(DEVICE_BUILD)/libttrain.a: $(DEVICE_BUILD)/ttrain
	$(DEVICE_AR) qcsL $@ $(@D)/libttrain-core.a $(DEVICE_ARCHIVES)

android-check: android ## Check the phone's binary: size, static linking, alignment
	@tools/android/check.sh $(DEVICE_BUILD)/ttrain 4000000

$(BUILD)/confine: tools/android/confine.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $< -o $@

android-traps: android $(BUILD)/confine ## Train under an app's system call traps; ABI must be this machine's
	$(BUILD)/confine $(DEVICE_BUILD)/ttrain bench bench/workloads/mlp.json --steps 2 --threads 2 \
		$(if $(filter openblas,$(BLAS)),--gemm openblas) >/dev/null

# ---- A phone over adb

.PHONY: push test-adb check-phone

# Builds for the connected phone, and leaves its ABI in the shell's variable `abi`.
BUILD_FOR_PHONE = abi=$$(tools/android/push.sh abi) && $(SUBMAKE) android ABI=$$abi

push: | need-adb ## Build for the connected phone and copy the program to /data/local/tmp/ttrain
	+@$(BUILD_FOR_PHONE) && tools/android/push.sh copy $(BUILD)/android-$$abi/ttrain

test-adb: $(BUILD)/ttrain android ## Test "ttrain adb" against a real adbd and an emulated phone
	tests/adb/scenarios.sh $(BUILD)

# Any model of 28 x 28 images in ten classes.
PHONE_MODEL ?= models/fashion-cnn.json

check-phone: $(BUILD)/ttrain | need-adb ## Check and time the connected phone, and compare its bits with ours
	+@$(BUILD_FOR_PHONE)
	tools/check-phone.sh $< $(PHONE_MODEL)

# ---- The phone's program on a desktop, under qemu (docs/development.md)

.PHONY: test-cross test-arm64 test-armv7 arm64-loops

QEMU.arm64 := qemu-aarch64 -cpu cortex-a53
QEMU.armeabi-v7a := qemu-arm -cpu cortex-a9
# The targets below are for one ABI each, whatever ABI says.
for_abi = +@$(SUBMAKE) ABI=$1

test-cross: test-arm64 test-armv7 ## Test the phone's programs under qemu, and against this machine's

test-arm64: $(PROGRAM) $(BUILD)/neon-gcc.o $(BUILD)/integer_neon-gcc.o | need-cross
	$(call for_abi,arm64) device-loops device-operators device-integers device-same-bits

test-armv7: $(PROGRAM) | need-cross
	$(call for_abi,armeabi-v7a) device-close device-limits

arm64-loops: | need-cross ## Judge the matrix products' inner loops on arm64 with llvm-mca
	$(call for_abi,arm64) device-loops

# Debian on arm64 would build the kernels with gcc.
$(BUILD)/%-gcc.o: lib/kernel/isa/%.c $(call find,lib/kernel,*.[hi]*) | need-cross
	@mkdir -p $(@D)
	aarch64-linux-gnu-gcc $(BASE_FLAGS) -Ilib -O2 -Werror -c $< -o $@

.PHONY: device-loops device-operators device-integers device-same-bits device-close device-limits

device-loops: android
	tests/cross/loops.sh $(DEVICE_BUILD)/ttrain.full $(DEVICE_BUILD)/loops

device-operators: android
	+@$(DEVICE_MAKE) $(DEVICE_BUILD)/cross-tests
	$(QEMU.$(DEVICE_ABI)) $(DEVICE_BUILD)/cross-tests $(if $(FILTER),$(call quote,$(FILTER)))

# The first core has sdot, and the second i8mm too.
device-integers: device-operators
	for cpu in cortex-a76 max; do qemu-aarch64 -cpu $$cpu $(DEVICE_BUILD)/cross-tests 'quantized/*' || exit; done

device-same-bits device-close: device-%: android
	tests/cross/training.sh $* $(DEVICE_BUILD)/training $(PROGRAM) $(DEVICE_BUILD)/ttrain \
		$(QEMU.$(DEVICE_ABI))

device-limits: android | need-python
	$(call run_limits,$(DEVICE_BUILD)/ttrain,$(QEMU.$(DEVICE_ABI)))

# The rest is for DEVICE_MAKE.
CROSS_SOURCES := tests/cross/runner.c $(call find,tests/kernel tests/compute tests/ops,*.c)
CROSS_OBJECTS := $(CROSS_SOURCES:%.c=$(BUILD)/cross/%.o)

$(BUILD)/cross/%.o: %.c $(BUILD)/compile.flags
	@mkdir -p $(@D)
	$(CC) -Itests/cross $(call source_flags,$<) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/cross-tests: $(CROSS_OBJECTS) $(LIBRARY)
	$(LINK)

-include $(CROSS_OBJECTS:.o=.d)
