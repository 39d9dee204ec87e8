# Checks of the phone's program on a desktop, under qemu. docs/kernels-on-arm.md explains them.

.PHONY: test-cross test-arm64 test-armv7 arm64-loops

QEMU.arm64 := qemu-aarch64 -cpu cortex-a53
QEMU.armeabi-v7a := qemu-arm -cpu cortex-a9
# The targets below are for one ABI each, whatever ABI says.
for_abi = +@$(MAKE) --no-print-directory ABI=$1

test-cross: test-arm64 test-armv7 ## Test the phone's programs under qemu, and against this machine's

test-arm64: $(PROGRAM) $(BUILD)/neon-gcc.o | need-cross
	$(call for_abi,arm64) device-loops device-operators device-same-bits

test-armv7: $(PROGRAM) | need-cross
	$(call for_abi,armeabi-v7a) device-close device-limits

arm64-loops: | need-cross ## Judge the matrix product's inner loops on arm64 with llvm-mca
	$(call for_abi,arm64) device-loops

# Debian on arm64 would build the kernels with gcc.
$(BUILD)/neon-gcc.o: lib/kernel/isa/neon.c $(call find,lib/kernel,*.[hi]*) | need-cross
	@mkdir -p $(@D)
	aarch64-linux-gnu-gcc $(BASE_FLAGS) -Ilib -O2 -Werror -c $< -o $@

.PHONY: device-loops device-operators device-same-bits device-close device-limits

device-loops: android
	tests/cross/loops.sh $(DEVICE_BUILD)/ttrain.full $(DEVICE_BUILD)/loops

device-operators: android
	+@$(DEVICE_MAKE) $(DEVICE_BUILD)/cross-tests
	$(QEMU.$(DEVICE_ABI)) $(DEVICE_BUILD)/cross-tests $(if $(FILTER),$(call quote,$(FILTER)))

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
