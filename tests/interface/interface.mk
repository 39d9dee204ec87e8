# What the releases have offered to programs, which may only grow. docs/development.md explains it.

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

ifeq ($(FILTER)$(SANITIZED),)
test: test-interface
endif
test-java: test-interface-java

record-interface: test-interface test-interface-java ## For a release: add what is new to tests/interface
	cp $(addprefix $(BUILD)/interface/,c.txt command.txt java.txt) tests/interface
