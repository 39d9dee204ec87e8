#include "base/machine.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static const char *sysfs_root(void) {
    const char *root = getenv("TTRAIN_SYSFS");
    return root ? root : "/sys";
}

DIR *tt_sysfs_list(const char *folder) {
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", sysfs_root(), folder);
    return opendir(path);
}

tt_attribute tt_sysfs_read(const char *format, ...) {
    char below[320], path[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(below, sizeof below, format, arguments);
    va_end(arguments);
    snprintf(path, sizeof path, "%s/%s", sysfs_root(), below);

    tt_attribute attribute = {""};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return attribute;
    if (read(file, attribute.text, sizeof attribute.text - 1) > 0)
        attribute.text[strcspn(attribute.text, "\n")] = '\0';
    close(file);
    return attribute;
}

double tt_attribute_number(tt_attribute attribute) {
    char *end;
    long long number = strtoll(attribute.text, &end, 10);
    return end == attribute.text ? NAN : (double)number;
}

static double process_limit_bytes(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? (double)limit.rlim_cur : INFINITY;
}

double tt_machine_bytes(bool with_swap) {
    double most = TT_MIN(process_limit_bytes(RLIMIT_AS), process_limit_bytes(RLIMIT_DATA));
    struct sysinfo machine;
    if (sysinfo(&machine) != 0)
        return most;
    double memory = (double)machine.totalram * machine.mem_unit;
    double container = tt_attribute_number(tt_sysfs_read("fs/cgroup/memory.max")); /* or NaN */
    if (container < memory)
        memory = container;
    return TT_MIN(most, memory + (with_swap ? (double)machine.totalswap * machine.mem_unit : 0));
}

bool tt_check_machine_memory(double bytes, tt_error *error) {
    const double mebibyte = 1024 * 1024, not_worth_asking = 64 * mebibyte;
    double most = bytes < not_worth_asking ? INFINITY : tt_machine_bytes(true);
    return bytes <= most ||
           tt_fail(error, TTRAIN_ERROR_MEMORY,
                   "out of memory: it needs %.0f MiB, and this machine allows %.0f MiB",
                   ceil(bytes / mebibyte), floor(most / mebibyte));
}

tt_process_memory tt_read_process_memory(void) {
    static const char *const keys[] = {"RssAnon:", "RssFile:", "RssShmem:", "VmHWM:"};
    double bytes[TT_COUNT(keys)] = {0};
    FILE *file = fopen("/proc/self/status", "re");
    for (char line[128]; file && fgets(line, sizeof line, file);)
        for (size_t i = 0; i < TT_COUNT(keys); i++)
            if (strncmp(line, keys[i], strlen(keys[i])) == 0)
                bytes[i] = 1024 * (double)strtoll(line + strlen(keys[i]), NULL, 10);
    if (file)
        fclose(file);
    return (tt_process_memory){bytes[0], bytes[1] + bytes[2], bytes[3]};
}

bool tt_check_memory_limit(double limit, double bytes, tt_error *error) {
    const double mebibyte = 1024 * 1024;
    if (limit <= 0)
        return true;
    tt_process_memory now = tt_read_process_memory();
    double needed = now.own + now.files + bytes;
    return needed <= limit ||
           tt_fail(error, TTRAIN_ERROR_MEMORY,
                   "reading it does not fit in %.4gM; it needs a %s of %.0fM or more",
                   limit / mebibyte, tt_setting_name("memory_limit"), ceil(needed / mebibyte) + 1);
}
