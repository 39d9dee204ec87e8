#include "cli/driver.h"

#include "base/json.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

enum { LONGEST_LINE = 1024, MOST_WORDS = 64 };

static void redirect(int from, int stream) {
    if (from < 0)
        close(stream);
    else
        dup2(from, stream);
}

pid_t start_ttrain(int out, int err, const char *line) {
    char copy[LONGEST_LINE], *rest, *words[MOST_WORDS] = {getenv("TTRAIN")};
    cr_assert(words[0], "set TTRAIN to the binary's absolute path");
    snprintf(copy, sizeof copy, "%s", line);
    words[1] = strtok_r(copy, " ", &rest);
    for (size_t i = 1; words[i] && i + 2 < MOST_WORDS; i++)
        words[i + 1] = strtok_r(NULL, " ", &rest);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* a failed test leaves nothing running */
        signal(SIGHUP, SIG_DFL);
        signal(SIGPIPE, SIG_DFL);
        redirect(out, STDOUT_FILENO);
        redirect(err, STDERR_FILENO);
        if (words[0])
            execv(words[0], words);
        _exit(127);
    }
    cr_assert(child > 0);
    return child;
}

int wait_for_ttrain(pid_t child) {
    int status = 0;
    cr_assert(waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

/* Keeps the end of what does not fit. */
static void collect(FILE *file, char *text, size_t capacity) {
    if (fseek(file, -(long)(capacity - 1), SEEK_END) != 0)
        cr_assert(fseek(file, 0, SEEK_SET) == 0);
    text[fread(text, 1, capacity - 1, file)] = '\0';
    fclose(file);
}

static const outcome *run_line(const char *format, va_list arguments) TT_PRINTF(1, 0);

static const outcome *run_line(const char *format, va_list arguments) {
    static outcome result;
    char line[LONGEST_LINE];
    vsnprintf(line, sizeof line, format, arguments);
    FILE *out = tmpfile(), *err = tmpfile();
    cr_assert(out && err);
    result.status = wait_for_ttrain(start_ttrain(fileno(out), fileno(err), line));
    collect(out, result.out, sizeof result.out);
    collect(err, result.err, sizeof result.err);
    return &result;
}

const outcome *ttrain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const outcome *result = run_line(format, arguments);
    va_end(arguments);
    return result;
}

const outcome *succeed(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const outcome *result = run_line(format, arguments);
    va_end(arguments);
    cr_assert(result->status == 0, "%s: status %d: %s", format, result->status, result->err);
    return result;
}

/* Of the names and contents of the files in the working folder. */
static unsigned long sum_folder(void) {
    unsigned long sum = 0;
    struct dirent **entries;
    int count = scandir(".", &entries, NULL, alphasort);
    cr_assert(count > 0);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        sum = crc32_z(sum, (const Bytef *)name, strlen(name));
        struct stat status;
        if (stat(name, &status) == 0 && S_ISREG(status.st_mode)) {
            size_t size;
            char *bytes = read_file(name, &size);
            sum = crc32_z(sum, (const Bytef *)bytes, size);
            free(bytes);
        }
        free(entries[i]);
    }
    free((void *)entries);
    return sum;
}

void expect_refusal(int status, const char *message, const char *format, ...) {
    unsigned long before = sum_folder();
    va_list arguments;
    va_start(arguments, format);
    const outcome *result = run_line(format, arguments);
    va_end(arguments);
    cr_expect(result->status == status, "%s: status %d: %s", format, result->status, result->err);
    cr_expect(strstr(result->err, message), "expected \"%s\" in: %s", message, result->err);
    cr_expect(count_text(result->err, "\n") == 1, "not one line: %s", result->err);
    cr_expect(sum_folder() == before, "%s: a file changed", format);
}

FILE *start_until_step(pid_t *child, int step, const char *line) {
    char text[LONGEST_LINE];
    int ends[2];
    cr_assert(pipe2(ends, O_CLOEXEC) == 0);
    /* The smallest pipe: the run cannot get far ahead of the last line read. */
    cr_assert(fcntl(ends[0], F_SETPIPE_SZ, 1) > 0);
    snprintf(text, sizeof text, "%s --json", line);
    *child = start_ttrain(ends[1], STDERR_FILENO, text);
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    cr_assert(output);
    do
        cr_assert(fgets(text, sizeof text, output), "it ended before step %d", step);
    while (!(event_number(text, "step", "step") >= step));
    return output;
}

double event_number(const char *lines, const char *event, const char *key) {
    double number = NAN;
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        tt_error error;
        cJSON *line = tt_json_parse(lines, (size_t)(end - lines), TTRAIN_ERROR_DATA, &error);
        const char *name = cJSON_GetStringValue(tt_json_get(line, "event"));
        cr_assert(name, "not an event: %s", lines);
        if (name && strcmp(name, event) == 0)
            number = cJSON_GetNumberValue(tt_json_get(line, key));
        cJSON_Delete(line);
    }
    return number;
}

size_t count_text(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

int checkpoint_step(const char *path) {
    return (int)event_number(succeed("inspect %s --json", path)->out, "inspect", "step");
}

bool weights_equal(const char *first_run, const char *second_run) {
    succeed("export %s --out first.safetensors --force", first_run);
    succeed("export %s --out second.safetensors --force", second_run);
    return files_equal("first.safetensors", "second.safetensors");
}
