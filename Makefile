BUILD ?= build
CFLAGS ?= -O2 -g

PACKAGES := libcjson minizip zlib
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
BASE_FLAGS := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -pthread -Iinclude $(WARNINGS)
LIBS := $(shell pkg-config --libs $(PACKAGES)) -pthread -ldl -lm

LIB_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(shell find lib -name '*.c')))
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard cli/*.c)))
TEST_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(shell find tests -name '*.c')))
PROGRAM := $(if $(CLI_OBJECTS),$(BUILD)/ttrain)

.PHONY: all test clean
all: $(BUILD)/libttrain.a $(PROGRAM)

$(LIB_OBJECTS): INCLUDES := -Ilib
$(TEST_OBJECTS): INCLUDES := -Ilib -Itests

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libttrain.a: $(LIB_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/ttrain: $(CLI_OBJECTS) $(BUILD)/libttrain.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/ttrain-tests: $(TEST_OBJECTS) $(BUILD)/libttrain.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcriterion -o $@

# FILTER='suite/*' runs some of the tests.
test: all $(BUILD)/ttrain-tests
	TTRAIN=$(abspath $(BUILD)/ttrain) $(BUILD)/ttrain-tests $(if $(FILTER),--filter '$(FILTER)')

clean:
	rm -rf $(BUILD)

-include $(LIB_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d) $(TEST_OBJECTS:.o=.d)
