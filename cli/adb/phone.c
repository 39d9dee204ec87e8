#include "adb/phone.h"

#include "failure.h"
#include "output/csv.h"
#include "output/json.h"
#include "output/plain.h"
#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* adb can exit with 0 when the cable is pulled, so only this, followed by the script's status and
 * a newline, shows that a script ran to its end. */
#define MARKER "\036ttrain-exit "

static const char no_space[] = "No space left on device";
static const char full_advice[] = "the phone is full: free some space there; \"ttrain adb clean\" "
                                  "removes the inputs that ttrain has pushed";

struct kept_text {
    struct kept_text *next;
    char bytes[];
};

struct renaming {
    struct renaming *next;
    const char *folder, *shown, *escaped;
};

/* One of adb's two streams. What is not relayed stays in `text`. */
typedef struct {
    byte_output relay;
    char *text;
    size_t length;
    bool told_full;
} channel;

static void *must_have(void *memory) {
    if (!memory) {
        fputs("ttrain: out of memory\n", stderr);
        _exit(EXIT_FAILURE);
    }
    return memory;
}

void *keep(phone *device, size_t size) {
    struct kept_text *kept = must_have(calloc(1, sizeof *kept + size));
    kept->next = device->texts;
    device->texts = kept;
    return kept->bytes;
}

void close_phone(phone *device) {
    for (struct kept_text *kept = device->texts, *next; kept; kept = next) {
        next = kept->next;
        free(kept);
    }
}

char *format_text(phone *device, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *made;
    int length = vasprintf(&made, format, values);
    va_end(values);
    must_have(length < 0 ? NULL : made);
    char *text = memcpy(keep(device, (size_t)length + 1), made, (size_t)length);
    free(made);
    return text;
}

const char *shell_word(phone *device, const char *text) {
    char *word = keep(device, 4 * strlen(text) + 3), *end = stpcpy(word, "'");
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    *end = '\'';
    return word;
}

bool phone_fail(phone *device, const char *code, const char *format, ...) {
    va_list values;
    va_start(values, format);
    fail_with_list(device->error, TTRAIN_ERROR_IO, format, values);
    va_end(values);
    device->code = code;
    return false;
}

void rename_in_output(phone *device, const char *folder, const char *shown) {
    char *quoted = NULL;
    size_t length = 0;
    FILE *out = must_have(open_memstream(&quoted, &length));
    print_json_string(out, shown);
    fclose(out);
    const char *escaped = format_text(device, "%.*s", (int)length - 2, quoted + 1);
    free(quoted);
    struct renaming *added = keep(device, sizeof *added);
    *added = (struct renaming){device->renamings, folder, shown, escaped};
    device->renamings = added;
}

/* Whether the text starts with `pattern`, or may yet when more comes. */
static bool may_start_with(const char *text, size_t length, const char *pattern) {
    return *text == *pattern && memcmp(text, pattern, strnlen(pattern, length)) == 0;
}

/* Only the last line is the marker. A label or generated text may hold the same bytes. */
static bool may_be_marker(const char *text, size_t length) {
    if (!may_start_with(text, length, MARKER))
        return false;
    size_t at = length < strlen(MARKER) ? length : strlen(MARKER);
    at += strspn(text + at, "0123456789");
    return at + (text[at] == '\n') == length;
}

/* A path in a row of CSV is quoted afresh, since its new start may hold a comma or look like a
 * formula. `text` starts at the comma before it. Returns the bytes used, or 0 if more must come. */
static size_t relay_cell(const char *text, size_t length, const struct renaming *match) {
    bool quoted = text[1] == '"';
    char *path = must_have(malloc(strlen(match->shown) + length));
    char *end = stpcpy(path, match->shown);
    const char *at = text + 1 + quoted + strlen(match->folder);
    for (; *at && (quoted ? at[0] != '"' || at[1] == '"' : *at != ',' && *at != '\n'); at++) {
        at += quoted && *at == '"';
        *end++ = *at;
    }
    *end = '\0';
    bool whole = *at && (!quoted || at[1]);
    if (whole) {
        putchar(',');
        print_csv_text("", path);
    }
    free(path);
    return whole ? (size_t)(at - text) + quoted : 0;
}

/* Relays a byte or a folder to rename. Returns the bytes used, or 0 if more must come. */
static size_t relay_piece(const phone *device, byte_output *out, const char *text, size_t length) {
    bool is_json = device->json && out->stream == stdout;
    size_t lead = out->stream == stdout && !is_json && *text == ',' ? 1 + (text[1] == '"') : 0;
    if (lead == length || may_be_marker(text, length))
        return 0;
    const struct renaming *match = device->renamings;
    while (match && !may_start_with(text + lead, length - lead, match->folder))
        match = match->next;
    if (!match) {
        put_byte(out, (unsigned char)*text);
        return 1;
    }
    if (strlen(match->folder) > length - lead)
        return 0;
    if (lead)
        return relay_cell(text, length, match);
    print_plain(out->stream, is_json ? match->escaped : match->shown, 0);
    return strlen(match->folder);
}

/* Holds back the marker, and what may be the start of it or of a path to rename. */
static void relay_text(const phone *device, channel *from) {
    size_t at = 0;
    from->told_full = from->told_full || strstr(from->text, no_space);
    for (size_t used = 1; at < from->length && used; at += used)
        used = relay_piece(device, &from->relay, from->text + at, from->length - at);
    fflush(from->relay.stream);
    from->length -= at;
    memmove(from->text, from->text + at, from->length + 1);
}

/* False at the stream's end. */
static bool read_channel(const phone *device, int descriptor, channel *into) {
    enum { CHUNK = 1 << 16 };
    into->text = must_have(realloc(into->text, into->length + CHUNK + 1));
    ssize_t count = read(descriptor, into->text + into->length, CHUNK);
    bool open = count > 0 || (count < 0 && errno == EINTR);
    into->length += count > 0 ? (size_t)count : 0;
    into->text[into->length] = '\0';
    if (into->relay.stream)
        relay_text(device, into);
    return open;
}

/* Standard input on its way to adb, which as a process of another group may not read a terminal. */
typedef struct {
    int pipe[2]; /* -1 once closed */
    char bytes[PIPE_BUF];
    size_t count;
} input_pump;

static void close_pump_end(input_pump *pump, int end) {
    if (pump->pipe[end] >= 0)
        close(pump->pipe[end]);
    pump->pipe[end] = -1;
}

static struct pollfd next_pump_event(const input_pump *pump) {
    if (pump->count || pump->pipe[1] < 0)
        return (struct pollfd){.fd = pump->pipe[1], .events = POLLOUT};
    return (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
}

/* A pipe that polls as writable takes PIPE_BUF bytes whole, so neither call waits. */
static void pump_input(input_pump *pump) {
    ssize_t moved = pump->count ? write(pump->pipe[1], pump->bytes, pump->count)
                                : read(STDIN_FILENO, pump->bytes, sizeof pump->bytes);
    if (moved > 0)
        pump->count = pump->count ? 0 : (size_t)moved;
    else if (moved == 0 || (errno != EINTR && errno != EAGAIN))
        close_pump_end(pump, 1);
}

/* Leaves in `ends` the pipes from its standard output and error. `input` is -1 for none. */
static bool start_adb(phone *device, const char *const call[3], int input, struct pollfd ends[2],
                      pid_t *child) {
    const char *words[] = {"adb", "-s", device->serial, call[0], call[1], call[2], NULL};
    if (strcmp(call[0], "devices") == 0) {
        words[1] = call[0];
        words[2] = NULL;
    }
    int out[2], err[2];
    if (pipe2(out, O_CLOEXEC) != 0 || pipe2(err, O_CLOEXEC) != 0)
        return phone_fail(device, "io", "cannot run adb: %s", strerror(errno));
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&streams, input, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&streams, out[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&streams, err[1], STDERR_FILENO);
    posix_spawnattr_t group;
    posix_spawnattr_init(&group);
    posix_spawnattr_setflags(&group, device->shielded ? POSIX_SPAWN_SETPGROUP : 0);
    int failure = posix_spawnp(child, "adb", &streams, &group, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&streams);
    posix_spawnattr_destroy(&group);
    close(out[1]);
    close(err[1]);
    ends[0] = (struct pollfd){.fd = out[0], .events = POLLIN};
    ends[1] = (struct pollfd){.fd = err[0], .events = POLLIN};
    if (!failure)
        return true;
    close(out[0]);
    close(err[0]);
    return phone_fail(device, "device",
                      "cannot run adb: %s; install Android's platform tools (Debian's package is "
                      "\"adb\") and put adb on PATH",
                      strerror(failure));
}

/* Until adb has closed both of the first two `ends`. */
static void serve_adb(phone *device, struct pollfd ends[3], channel channels[2], relay_plan plan,
                      input_pump *pump) {
    while (ends[0].fd >= 0 || ends[1].fd >= 0) {
        char *answer;
        if (plan.on_signal && signal_was_caught() &&
            (!ask_phone(device, plan.on_signal, &answer) || *answer))
            plan.on_signal = NULL;
        if (plan.on_interrupt && take_interrupt())
            ask_phone(device, plan.on_interrupt, NULL);
        ends[2] = next_pump_event(pump);
        if (poll(ends, 3, 200) <= 0)
            continue;
        if (ends[2].revents)
            pump_input(pump);
        for (int i = 0; i < 2; i++) {
            if (ends[i].revents && !read_channel(device, ends[i].fd, &channels[i])) {
                close(ends[i].fd);
                ends[i].fd = -1;
            }
        }
    }
}

/* Returns adb's exit status, or -1 with the error filled. The channels' texts become the phone's.
 * `plan` may be NULL. */
static int run_adb(phone *device, const char *const call[3], channel channels[2],
                   const relay_plan *plan) {
    struct pollfd ends[3] = {{.fd = -1}, {.fd = -1}};
    input_pump pump = {.pipe = {-1, -1}};
    pid_t child = 0;
    bool started = (!plan || !plan->forwards_input || pipe2(pump.pipe, O_CLOEXEC) == 0 ||
                    phone_fail(device, "io", "cannot run adb: %s", strerror(errno))) &&
                   start_adb(device, call, pump.pipe[0], ends, &child);
    close_pump_end(&pump, 0);
    if (started)
        serve_adb(device, ends, channels, plan ? *plan : (relay_plan){0}, &pump);
    close_pump_end(&pump, 1);
    if (!started)
        return -1;
    for (int i = 0; i < 2; i++) {
        char *text = channels[i].text;
        channels[i].text = format_text(device, "%s", text ? text : "");
        free(text);
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status != 0;
}

/* adb puts some of its complaints on standard output. */
static bool tells_of_no_space(const channel channels[2]) {
    return strstr(channels[0].text, no_space) || strstr(channels[1].text, no_space);
}

static bool fail_as_told(phone *device, const char *what, const channel channels[2]) {
    if (tells_of_no_space(channels))
        return phone_fail(device, "io", "%s: %s", what, full_advice);
    const char *told = *channels[1].text ? channels[1].text : channels[0].text;
    return phone_fail(device, "device", "%s: %.*s", what, (int)strcspn(told, "\r\n"), told);
}

/* adbd's umask is 0, and "adb push" makes the folders on its way open to all. */
static const char enter_home[] =
    "umask 077; mkdir -p " PHONE_HOME " && cd " PHONE_HOME " || exit\n"
    "[[ $(stat -c %a .) = *700 ]] || { chmod -R go-rwx . 2>/dev/null; chmod 700 .; } || exit\n";

static bool run_script(phone *device, const char *script, channel channels[2],
                       const relay_plan *plan, int *status) {
    /* The script is not in a subshell, so that it gets the SIGHUP of a lost connection. */
    const char *whole =
        format_text(device, "trap 'print -r -- \"" MARKER "$?\"' EXIT\n%s%s", enter_home, script);
    if (run_adb(device, (const char *[]){"shell", whole, NULL}, channels, plan) < 0)
        return false;
    char *marker = strstr(channels[0].text, MARKER);
    if (!marker || !strchr(marker, '\n'))
        return phone_fail(device, "disconnected",
                          "lost the connection to %s; once it is back, repeat the command, with "
                          "--resume to continue a run",
                          device->serial);
    *status = (int)strtol(marker + strlen(MARKER), NULL, 10);
    *marker = '\0';
    return true;
}

bool ask_phone(phone *device, const char *script, char **answer) {
    channel channels[2] = {0};
    int status = 0;
    if (!run_script(device, script, channels, NULL, &status))
        return false;
    if (answer)
        *answer = channels[0].text;
    return status == 0 || fail_as_told(device, "on the phone", channels);
}

bool relay_script(phone *device, const char *script, const relay_plan *plan, int *status) {
    /* The phone cannot tell that its results go to a terminal. Its messages are always plain. */
    channel channels[2] = {{.relay = {stdout, .is_terminal = isatty(STDOUT_FILENO)}},
                           {.relay = {.stream = stderr}}};
    bool ended = run_script(device, script, channels, plan, status);
    if (!ended && isatty(STDERR_FILENO))
        fputc('\n', stderr); /* after the bar */
    if (ended && *status != 0 && channels[1].told_full)
        fprintf(stderr, "ttrain: %s\n", full_advice);
    return ended;
}

static bool transfer(phone *device, const char *verb, const char *from, const char *to) {
    channel channels[2] = {0};
    int status = run_adb(device, (const char *[]){verb, from, to}, channels, NULL);
    if (status <= 0)
        return status == 0;
    if (!ask_phone(device, ":", NULL))
        return false;
    if (strcmp(verb, "pull") == 0 && tells_of_no_space(channels))
        return phone_fail(device, "io",
                          "cannot write %s: %s; the output is still on the phone, so make room or "
                          "set TMPDIR, and run \"ttrain adb collect\"",
                          to, no_space);
    return fail_as_told(device, format_text(device, "cannot %s %s", verb, from), channels);
}

bool push_file(phone *device, const char *local, const char *remote) {
    return transfer(device, "push", local, format_text(device, PHONE_HOME "/%s", remote));
}

bool pull_file(phone *device, const char *remote, const char *local) {
    return transfer(device, "pull", format_text(device, PHONE_HOME "/%s", remote), local);
}

static bool check_state(phone *device, const char *state) {
    static const char *const advice[][2] = {
        {"unauthorized", "unlock it and accept \"Allow USB debugging?\""},
        {"offline", "plug it in again, or run \"adb reconnect offline\""},
        {"no permissions", "add a udev rule for it, and yourself to the group plugdev"},
    };
    if (strcmp(state, "device") == 0)
        return true;
    for (size_t i = 0; i < sizeof advice / sizeof *advice; i++)
        if (strncmp(state, advice[i][0], strlen(advice[i][0])) == 0)
            return phone_fail(device, "device", "device %s: %s; %s", device->serial, advice[i][0],
                              advice[i][1]);
    return phone_fail(device, "device", "device %s: %s; wait until Android has started",
                      device->serial, state);
}

bool connect_phone(phone *device) {
    channel channels[2] = {0};
    int status = run_adb(device, (const char *[]){"devices", NULL, NULL}, channels, NULL);
    if (status != 0)
        return status > 0 && fail_as_told(device, "\"adb devices\" failed", channels);
    const char *all = "", *serial = NULL, *state = NULL;
    int matches = 0;
    for (char *rest = channels[0].text, *line; (line = strsep(&rest, "\r\n"));) {
        const char *name = strsep(&line, "\t");
        if (!line)
            continue;
        all = format_text(device, "%s%s%s", all, *all ? ", " : "", name);
        if (!device->serial || strcmp(name, device->serial) == 0) {
            matches++;
            serial = name;
            state = line;
        }
    }
    if (!*all)
        return phone_fail(device, "device",
                          "no device is connected; plug the phone in and turn on USB debugging in "
                          "its developer options, or use \"adb connect\"");
    if (!state)
        return phone_fail(device, "device", "no device is called %s; give -s one of: %s",
                          device->serial, all);
    if (matches > 1)
        return phone_fail(device, "device",
                          "several devices are connected; choose with \"ttrain adb -s SERIAL\": %s",
                          all);
    device->serial = serial;
    return check_state(device, state);
}
