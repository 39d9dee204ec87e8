# Builds libttrain_jni.so for an Android Studio project, or for the host's JDK. See docs/library.md.
cmake_minimum_required(VERSION 3.22)
project(ttrain_jni C)
if(POLICY CMP0135)
    cmake_policy(SET CMP0135 NEW)
endif()

option(TTRAIN_PREDICT_ONLY "Leave out training" OFF)
set(TTRAIN_CJSON_DIR "" CACHE PATH "The folder with cJSON.c; default: a release is fetched")
set(TTRAIN_MINIZIP_DIR "" CACHE PATH "zlib's source or its contrib/minizip; default: fetched")
set(TTRAIN_UTF8PROC_DIR "" CACHE PATH "The folder with utf8proc.c; default: a release is fetched")
set(TTRAIN_PCRE2_DIR "" CACHE PATH "PCRE2's source, 10.40 or later; default: a release is fetched")
set(TTRAIN_IMAGE_LIBRARIES "" CACHE STRING "libjpeg, libspng and libexif; default: no images")
set(TTRAIN_OPTIMIZATION -O2 CACHE STRING "For every build type: a debug app should train fast too")

if(ANDROID AND ANDROID_PLATFORM_LEVEL LESS 24)
    message(FATAL_ERROR "ttrain needs minSdk 24 or later")
endif()

# Sets `variable` to the folder of an archive's sources, unless the user has named one.
include(FetchContent)
function(ttrain_fetch variable name url sha256)
    if(NOT ${variable})
        # A subfolder that does not exist keeps the project's own CMake file out of this build.
        FetchContent_Declare(${name} URL ${url} URL_HASH SHA256=${sha256} SOURCE_SUBDIR none)
        FetchContent_MakeAvailable(${name})
        set(${variable} "${${name}_SOURCE_DIR}" PARENT_SCOPE)
    endif()
endfunction()

ttrain_fetch(TTRAIN_CJSON_DIR ttrain_cjson
    https://github.com/DaveGamble/cJSON/archive/refs/tags/v1.7.19.tar.gz
    7fa616e3046edfa7a28a32d5f9eacfd23f92900fe1f8ccd988c1662f30454562)
ttrain_fetch(TTRAIN_MINIZIP_DIR ttrain_zlib
    https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
    9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23)
ttrain_fetch(TTRAIN_UTF8PROC_DIR ttrain_utf8proc
    https://github.com/JuliaStrings/utf8proc/archive/refs/tags/v2.9.0.tar.gz
    18c1626e9fc5a2e192311e36b3010bfc698078f692888940f1fa150547abb0c1)
ttrain_fetch(TTRAIN_PCRE2_DIR ttrain_pcre2
    https://github.com/PCRE2Project/pcre2/releases/download/pcre2-10.44/pcre2-10.44.tar.gz
    86b9cb0aa3bcb7994faa88018292bc704cdbb708e785f7c74352ff6ea7d3175b)
set(minizip "${TTRAIN_MINIZIP_DIR}")
if(EXISTS "${minizip}/contrib/minizip")
    string(APPEND minizip /contrib/minizip)
endif()

# The library includes their headers by the names that they are installed under.
set(headers "${CMAKE_CURRENT_BINARY_DIR}/include")
file(COPY "${TTRAIN_CJSON_DIR}/cJSON.h" DESTINATION "${headers}/cjson")
file(COPY "${TTRAIN_UTF8PROC_DIR}/utf8proc.h" DESTINATION "${headers}")
file(COPY "${minizip}/ioapi.h" "${minizip}/unzip.h" "${minizip}/zip.h"
    DESTINATION "${headers}/minizip")

# The architectures, as the rows of a table. For make, tools/embed.awk writes them.
file(GLOB architectures CONFIGURE_DEPENDS
    "${CMAKE_CURRENT_SOURCE_DIR}/../lib/hub/architectures/*.json")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${architectures})
file(WRITE "${headers}/architectures.inc" "")
foreach(architecture IN LISTS architectures)
    get_filename_component(name "${architecture}" NAME_WLE)
    file(READ "${architecture}" text HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" text "${text}")
    file(APPEND "${headers}/architectures.inc" "{\"${name}\", \"${text}\"},\n")
endforeach()

add_library(ttrain_dependencies OBJECT
    "${TTRAIN_CJSON_DIR}/cJSON.c" "${minizip}/ioapi.c" "${minizip}/unzip.c" "${minizip}/zip.c"
    "${TTRAIN_UTF8PROC_DIR}/utf8proc.c")
target_compile_definitions(ttrain_dependencies PRIVATE ENABLE_LOCALES NOCRYPT _LARGEFILE64_SOURCE)
target_compile_options(ttrain_dependencies PRIVATE -w)

# PCRE2 for UTF-8, without JIT. The files left out are programs, or parts that others include.
set(pcre2 "${CMAKE_CURRENT_BINARY_DIR}/pcre2")
configure_file("${TTRAIN_PCRE2_DIR}/src/pcre2.h.generic" "${headers}/pcre2.h" COPYONLY)
configure_file("${TTRAIN_PCRE2_DIR}/src/config.h.generic" "${pcre2}/config.h" COPYONLY)
configure_file("${TTRAIN_PCRE2_DIR}/src/pcre2_chartables.c.dist" "${pcre2}/chartables.c" COPYONLY)
file(GLOB pcre2_sources "${TTRAIN_PCRE2_DIR}/src/pcre2_*.c")
list(FILTER pcre2_sources EXCLUDE
    REGEX "_(chartables|dftables|fuzzsupport|jit_(match|misc|test)|printint|ucptables)[.]c$")
add_library(ttrain_regex STATIC ${pcre2_sources} "${pcre2}/chartables.c")
target_include_directories(ttrain_regex PRIVATE "${headers}" "${pcre2}" "${TTRAIN_PCRE2_DIR}/src")
target_compile_definitions(ttrain_regex PRIVATE HAVE_CONFIG_H HAVE_MEMMOVE PCRE2_CODE_UNIT_WIDTH=8
    PCRE2_STATIC SUPPORT_UNICODE)
target_compile_options(ttrain_regex PRIVATE -w)

get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}/.." ABSOLUTE)
file(GLOB_RECURSE core RELATIVE "${root}" CONFIGURE_DEPENDS "${root}/lib/*.c")
list(FILTER core EXCLUDE REGEX "^lib/onnx/")
list(APPEND core lib/onnx/absent.c)
if(TTRAIN_PREDICT_ONLY)
    set(list_file "${root}/lib/predict_only/left_out.txt")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list_file}")
    file(STRINGS "${list_file}" left_out REGEX "^lib/")
else()
    set(left_out lib/predict_only/)
endif()
foreach(prefix IN LISTS left_out)
    list(FILTER core EXCLUDE REGEX "^${prefix}")
endforeach()
list(TRANSFORM core PREPEND "${root}/")
add_library(ttrain_core OBJECT ${core})
target_include_directories(ttrain_core PUBLIC "${root}/include" PRIVATE "${root}/lib")
target_include_directories(ttrain_core SYSTEM PRIVATE "${headers}")
target_compile_definitions(ttrain_core PRIVATE _GNU_SOURCE TTRAIN_NO_OPENBLAS)
if(TTRAIN_IMAGE_LIBRARIES)
    target_link_libraries(ttrain_core PUBLIC ${TTRAIN_IMAGE_LIBRARIES})
else()
    target_compile_definitions(ttrain_core PRIVATE TTRAIN_NO_IMAGES)
endif()

add_library(ttrain_jni SHARED jni/arguments.c jni/classes.c jni/natives.c jni/results.c
    jni/text.c)
target_link_libraries(ttrain_jni PRIVATE ttrain_core ttrain_dependencies ttrain_regex z m)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/jni/exports.map")
set_target_properties(ttrain_jni PROPERTIES LINK_DEPENDS "${exports}")
target_link_options(ttrain_jni PRIVATE -pthread "LINKER:--version-script=${exports}"
    LINKER:--no-undefined LINKER:--gc-sections LINKER:-z,max-page-size=16384)

foreach(target ttrain_dependencies ttrain_regex ttrain_core ttrain_jni)
    set_target_properties(${target} PROPERTIES C_STANDARD 11 POSITION_INDEPENDENT_CODE ON)
    target_compile_definitions(${target} PRIVATE _FILE_OFFSET_BITS=64 UTF8PROC_STATIC)
    target_compile_options(${target} PRIVATE ${TTRAIN_OPTIMIZATION} -ffp-contract=off
        -fvisibility=hidden -ffunction-sections -fdata-sections)
endforeach()

# The NDK has jni.h among its system headers. FindJNI would ask a headless JDK for AWT.
if(NOT ANDROID)
    find_program(TTRAIN_JAVAC javac HINTS "$ENV{JAVA_HOME}/bin" REQUIRED)
    file(REAL_PATH "${TTRAIN_JAVAC}" javac)
    get_filename_component(jni "${javac}/../../include" ABSOLUTE)
    target_include_directories(ttrain_jni SYSTEM PRIVATE "${jni}" "${jni}/linux")
endif()
