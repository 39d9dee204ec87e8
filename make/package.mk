# What users get beside the command: the shared library, packages, one file, and the Java binding.

# ---- The shared library, installation and the packages (docs/install.md)

.PHONY: install uninstall dist deb test-package

PREFIX ?= /usr/local
LIBDIR ?= lib
LDCONFIG ?= ldconfig

VERSION := $(shell sed -n 's/^.define TTRAIN_VERSION "\(.*\)"/\1/p' include/ttrain.h)
# Its number changes only if a release breaks programs that were built for an earlier one.
SONAME := libttrain.so.0
SHARED_LIBRARY := $(BUILD)/libttrain.so.$(VERSION)
# What a program on ttrain.h links with. Only the command uses lib/onnx/.
LIBRARY_LIBS = $(shell $(PKG_CONFIG) $1 --libs $(filter-out libprotobuf-c,$(PACKAGES))) $(SYSTEM_LIBS)

all: $(BUILD)/libttrain.so $(BUILD)/ttrain-manual

# The linker's list of exports: each function that the header declares.
$(BUILD)/exports.map: include/ttrain.h $(BUILD)/compile.flags
	$(call brief,write $@) $(CC) $(CPPFLAGS) -E -P $< | grep -o 'ttrain_[a-z0-9_]*(' | \
		awk -F '(' 'BEGIN {print "{ global:"} {print $$1 ";"} END {print "local: *; };"}' >$@

# clang leaves a sanitizer's own functions for the program to supply.
NO_UNDEFINED := $(if $(findstring -fsanitize=,$(CFLAGS)),,-Wl,--no-undefined)

$(SHARED_LIBRARY): $(call objects,$(filter-out lib/onnx/%,$(LIB_SOURCES))) $(BUILD)/exports.map \
		$(BUILD)/link.flags
	$(call brief,link $@) $(CC) $(CFLAGS) $(LDFLAGS) -shared $(NO_UNDEFINED) \
		-Wl,--gc-sections,-z,relro,-z,now \
		-Wl,-soname,$(SONAME),--version-script,$(BUILD)/exports.map $(filter %.o,$^) \
		$(call LIBRARY_LIBS) -o $@

$(BUILD)/libttrain.so: $(SHARED_LIBRARY)
	ln -sf $(<F) $(@D)/$(SONAME)
	ln -sf $(SONAME) $@

# It prints the man page and the completions from the command's own tables.
$(BUILD)/ttrain-manual: $(call objects,$(MANUAL_SOURCES) $(filter-out cli/main.c,$(CLI_SOURCES))) $(LIBRARY)
	$(LINK)

# Those make variables, as the environment of a script.
passing = $(foreach name,$1,$(name)=$(call quote,$($(name))))
PLACES = $(call passing,DESTDIR PREFIX LIBDIR LDCONFIG)
RELEASE = $(call passing,BUILD VERSION SONAME ABIS)
STATIC_LIBS = $(call LIBRARY_LIBS,--static)

install: all ## Install under PREFIX, inside DESTDIR if given
	@$(PLACES) $(RELEASE) $(call passing,STATIC_LIBS) tools/package/install.sh install

uninstall: ## Remove what was installed under PREFIX
	@$(PLACES) $(RELEASE) tools/package/install.sh uninstall

dist: ## Make the source tarball
	@$(RELEASE) tools/package/dist.sh

deb: all | need-deb ## Make a Debian package
	@$(RELEASE) $(call passing,STATIC_LIBS) tools/package/deb.sh

test-package: deb dist | need-package ## Install from the tarball, a clone and the .deb, and use each
	+$(RELEASE) tests/package/check.sh

# ---- The Java binding (docs/library.md)

.PHONY: java test-java test-java-jvm test-java-cmake

# Expanded only in recipes, since the JDK may be installed on the way.
JDK = $(or $(JAVA_HOME),$(patsubst %/bin/javac,%,$(realpath $(shell command -v javac))))
JAVAC = $(JDK)/bin/javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC --release 8 -encoding UTF-8 \
	-Xlint:all,-options -Werror
JAVA_BUILD := $(BUILD)/java
JAR := $(JAVA_BUILD)/ttrain.jar
JNI_LIBRARY := $(JAVA_BUILD)/libttrain_jni.so
JNI_SOURCES := $(sort $(wildcard java/jni/*.c))
JNI_EXPORTS := java/jni/exports.map
JNI_C := $(JNI_SOURCES) tests/java/heap.c
JNI_TARGETS := $(call objects,$(JNI_C)) $(JNI_C:%.c=$(BUILD)/tidy/%.ok)

java: $(JAR) $(JNI_LIBRARY) ## Build the Java binding: a jar and its native library

# Like cli/, the binding sees only include/.
$(JNI_TARGETS): private source_flags = $(BASE_FLAGS) -isystem $(JDK)/include \
	-isystem $(JDK)/include/linux $(CPPFLAGS)
$(JNI_TARGETS): | need-java

$(JNI_LIBRARY): $(call objects,$(JNI_SOURCES)) $(LIBRARY) $(JNI_EXPORTS)
	@mkdir -p $(@D)
	$(CC) -shared $(CFLAGS) $(LDFLAGS) -Wl,--no-undefined,--version-script=$(JNI_EXPORTS) \
		$(filter-out $(JNI_EXPORTS),$^) -Wl,--as-needed $(LIBS) -o $@

$(JAR): java/src/ttrain $(wildcard java/src/ttrain/*.java) java/ttrain.pro | need-java
	rm -rf $(@D)/classes
	install -D -m 644 java/ttrain.pro $(@D)/classes/META-INF/proguard/ttrain.pro
	$(JAVAC) -d $(@D)/classes $(filter %.java,$^)
	$(JDK)/bin/jar cf $@ -C $(@D)/classes .

$(JAVA_BUILD)/tests/Tests.class: $(wildcard tests/java/*.java docs/examples/*.java) $(JAR)
	rm -rf $(@D)
	mkdir -p $(@D)
	$(JAVAC) -cp $(JAR) -d $(@D) $(filter %.java,$^)

$(JAVA_BUILD)/libheap.so: $(call objects,tests/java/heap.c)
	@mkdir -p $(@D)
	$(CC) -shared $(CFLAGS) $(LDFLAGS) $< -o $@

# Runs test classes $2 on the native library in folder $1.
java_tests = JAVA=$(JDK)/bin/java tests/java/run.sh $(JAVA_BUILD) $1 $2

test-java: test-java-jvm test-java-cmake ## Test the Java binding on a JVM, and its CMake file

test-java-jvm: java $(JAVA_BUILD)/tests/Tests.class $(JAVA_BUILD)/libheap.so
	$(call java_tests,$(JAVA_BUILD),ModelTests LoopTests TextTests LifetimeTests ExampleTests GrowthTests)

# With the host's compiler in place of the NDK's. Unoptimised, since only the build is under test.
test-java-cmake: $(JAVA_BUILD)/tests/Tests.class | need-cmake
	@for package in libcjson-dev libminizip-dev libutf8proc-dev libpcre2-dev; do \
		tools/android/fetch.sh source $$package $(ANDROID_CACHE)/sources/$$package || exit; done
	JAVA_HOME=$(JDK) cmake --log-level=WARNING -S java -B $(JAVA_BUILD)/cmake \
		-DCMAKE_C_FLAGS= -DTTRAIN_OPTIMIZATION=-O0 -DFETCHCONTENT_FULLY_DISCONNECTED=ON \
		-DTTRAIN_CJSON_DIR=$(call quote,$(abspath $(ANDROID_CACHE))/sources/libcjson-dev) \
		-DTTRAIN_UTF8PROC_DIR=$(call quote,$(abspath $(ANDROID_CACHE))/sources/libutf8proc-dev) \
		-DTTRAIN_PCRE2_DIR=$(call quote,$(abspath $(ANDROID_CACHE))/sources/libpcre2-dev) \
		-DTTRAIN_MINIZIP_DIR=$(call quote,$(abspath $(ANDROID_CACHE))/sources/libminizip-dev) >/dev/null
	+cmake --build $(JAVA_BUILD)/cmake >/dev/null
	@readelf -lW $(JAVA_BUILD)/cmake/libttrain_jni.so | \
		awk '$$1 == "LOAD" && $$NF != "0x4000" {print "not aligned to 16 KB:", $$0; exit 1}'
	$(call java_tests,$(JAVA_BUILD)/cmake,ModelTests LoopTests)

-include $(JNI_C:%.c=$(BUILD)/%.d) $(JNI_C:%.c=$(BUILD)/tidy/%.d)

# ---- The library as one file, and its checks (docs/library.md)

.PHONY: amalgamation one-file one-file-all one-file-dependencies

AMALGAMATION := $(addprefix $(BUILD)/amalgamation/ttrain,.c .h)
# The headers in isa/ and the kernel bodies are left to be copied wherever they are included.
AMALGAMATED := $(filter-out include/ttrain.h lib/kernel/isa/%.h lib/onnx/%,\
	$(call find,include lib,*.h) $(LIB_SOURCES)) $(ONNX_STAND_IN) $(wildcard lib/predict_only/*.c)

amalgamation: $(AMALGAMATION) ## Write the library as one file

$(BUILD)/amalgamation/ttrain.c: FORCE $(GENERATED)/architectures.inc
	@$(call update,awk -v generated=$(GENERATED) -f tools/one-file/amalgamate.awk lib/base/prelude.h $(AMALGAMATED))

# An object here is MACHINE-COMPILER-VARIANT.o, and a .parsed file stands for -fsyntax-only.
ONE_FILE := $(BUILD)/one-file
ONE_FILE_BUILDS := $(foreach machine,host arm64,$(foreach compiler,gcc clang,\
	$(addprefix $(ONE_FILE)/$(machine)-$(compiler)-,plain predict command)))

# The other libraries for arm64 are those of the phone's program.
ONE_FILE_HEADERS = $(DEVICE_LIBRARIES:%=-isystem $(DEVICE_PREFIX)/%/include)
ONE_FILE_CC.host-gcc := gcc
ONE_FILE_CC.host-clang := clang
ONE_FILE_CC.arm64-gcc = aarch64-linux-gnu-gcc $(ONE_FILE_HEADERS)
ONE_FILE_CC.arm64-clang = clang --target=aarch64-linux-gnu $(ONE_FILE_HEADERS)
ONE_FILE_FLAGS.predict := -DTTRAIN_PREDICT_ONLY
ONE_FILE_FLAGS.command := -DTTRAIN_TOOLS $(if $(NO_IMAGES),,-DTTRAIN_IMAGES)
one_file_variant = $(lastword $(subst -, ,$*))
ONE_FILE_COMPILE = $(ONE_FILE_CC.$(*:%-$(one_file_variant)=%)) $(ONE_FILE_FLAGS.$(one_file_variant)) \
	-O2 -Wall -Wextra -Werror

one-file-dependencies: | need-cross
	$(if $(filter arm64,$(DEVICE_ABI)),,$(error these checks are for ABI=arm64))
	+@$(SUBMAKE) android-dependencies

$(foreach kind,o parsed,$(patsubst %,%.$(kind),$(filter $(ONE_FILE)/arm64-%,$(ONE_FILE_BUILDS)))): \
	| one-file-dependencies

$(ONE_FILE)/%.o: $(AMALGAMATION) | need-build need-clang
	@mkdir -p $(@D)
	$(ONE_FILE_COMPILE) -c $< -o $@

$(ONE_FILE)/%.parsed: $(AMALGAMATION) | need-build need-clang
	@mkdir -p $(@D)
	$(ONE_FILE_COMPILE) -fsyntax-only $<
	@touch $@

$(ONE_FILE)/ttrain: $(call objects,$(CLI_SOURCES)) $(ONE_FILE)/host-gcc-command.o
	$(LINK)

$(ONE_FILE)/predict-normal: tests/cross/predict.c $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# With the libraries that the file's first lines name.
$(ONE_FILE)/predict-plain: tests/cross/predict.c $(ONE_FILE)/host-clang-plain.o
	clang -Iinclude $^ -lcjson -lminizip -lz -lutf8proc -lpcre2-8 -pthread -ldl -lm -o $@

$(ONE_FILE)/predict-arm64-%: tests/cross/predict.c $(ONE_FILE)/arm64-%-predict.o
	aarch64-linux-gnu-gcc -Iinclude -static $^ $(DEVICE_ARCHIVES) -pthread -lm -o $@

.SECONDARY: $(ONE_FILE_BUILDS:=.o)

# Those in the programs above. The rest are only parsed.
ONE_FILE_LINKED := $(addprefix $(ONE_FILE)/,host-gcc-command host-clang-plain arm64-gcc-predict \
	arm64-clang-predict)

one-file: $(addprefix $(ONE_FILE)/,ttrain predict-plain predict-arm64-gcc predict-arm64-clang \
		predict-normal) $(addsuffix .parsed,$(filter-out $(ONE_FILE_LINKED),$(ONE_FILE_BUILDS))) \
		$(PROGRAM)
	tests/cross/one-file.sh $(ONE_FILE) $(PROGRAM) $(QEMU.arm64)

one-file: ## Check the amalgamation and the prediction-only build against the normal one

one-file-all: $(ONE_FILE_BUILDS:=.o) ## Compile each variant of it with gcc and clang, here and for arm64
	size $^
