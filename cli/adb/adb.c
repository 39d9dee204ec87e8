#include "adb/adb.h"

#include "adb/bases.h"
#include "adb/files.h"
#include "adb/jobs.h"
#include "advice.h"
#include "failure.h"
#include "help.h"
#include "inputs.h"
#include "parse/arguments.h"
#include "parse/values.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

const adb_word adb_options[] = {
    {"-s", "SERIAL", "the phone, if there are several (default: $ANDROID_SERIAL)"},
    {"--detach", NULL, "start the command as a job that outlives the cable"},
    {0},
};

const adb_word job_commands[JOB_COMMAND_COUNT + 1] = {
    [JOB_LIST] = {"list", NULL, "the phone's jobs"},
    [JOB_FOLLOW] = {"follow", "[JOB]", "show a job's output until it ends"},
    [JOB_STOP] = {"stop", "[JOB]", "make it save and end"},
    [JOB_COLLECT] = {"collect", "[JOB]",
                     "fetch its output and remove it; --force replaces a changed file"},
    [JOB_DISCARD] = {"discard", "[JOB]", "remove it and its output"},
    [JOB_CLEAN] = {"clean", NULL, "remove the pushed inputs that no running job uses"},
};

const adb_texts adb_help = {
    .summary = "Run a command on an Android phone",
    .paths = "Inputs are pushed and outputs pulled. A path that starts with \"device:\" is on the "
             "phone;\n"
             "when an input is, the output stays there unless --out says otherwise.\n",
    .jobs = "Further commands, each with --json; JOB is needed only if there are several:\n",
    .examples = "  ttrain adb train model.json --data train.npz --resume\n"
                "  ttrain adb train model.json --data device:/sdcard/log.npz --detach\n"
                "  ttrain adb predict device:model.ttrain --data new.npy\n",
};

static void print_adb_words(const adb_word *word) {
    for (; word->name; word++)
        printf("  %s %-*s %s\n", word->name, 14 - (int)strlen(word->name),
               word->value_name ? word->value_name : "", word->help);
}

static void print_adb_help(void) {
    printf("%s.\n\nUsage: ttrain adb [-s SERIAL] [--detach] COMMAND [OPTION...]\n%s\nOptions:\n",
           adb_help.summary, adb_help.paths);
    print_adb_words(adb_options);
    printf("\n%s", adb_help.jobs);
    print_adb_words(job_commands);
    printf("\nExamples:\n%s", adb_help.examples);
}

/* What follows "device:", or NULL for a path on the desktop. */
static const char *device_path(const char *path) {
    static const char prefix[] = "device:";
    return strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

static bool is_input(const option *known, const char *value) {
    double number;
    return known->path == PATH_INPUT ||
           (known->path == PATH_INPUT_OR_NUMBER && !parse_number(value, &number));
}

/* A word of the call, or an option with its value. */
typedef struct {
    const option *known; /* NULL for an operand */
    const char *value;   /* NULL for a flag */
    bool input;
} part;

/* The words have passed parse_arguments. The parts end with an empty one. */
static part *split_call(phone *device, char **words, size_t count) {
    part *parts = keep(device, (count + 1) * sizeof *parts), *next = parts;
    bool options_ended = false;
    for (; *words; words++) {
        const char *word = *words, *equals = strchr(word, '=');
        if (!options_ended && strcmp(word, "--") == 0) {
            options_ended = true;
            continue;
        }
        *next = (part){.value = word, .input = true};
        const char *name = format_text(device, "%.*s", (int)strcspn(word, "="), word);
        for (int id = OPTION_NONE + 1; id < OPTION_COUNT && !options_ended; id++) {
            const option *known = &options[id];
            if (strcmp(name, known->name) != 0)
                continue;
            const char *value = !known->kind ? NULL : equals ? equals + 1 : *++words;
            *next = (part){known, value, value && is_input(known, value)};
            break;
        }
        next++;
    }
    return parts;
}

/* The same for every spelling of a path whose folder exists. */
static const char *absolute_path(phone *device, const char *path) {
    char folder[PATH_MAX];
    if (realpath(format_text(device, "%s.", folder_of(device, path)), folder))
        return format_text(device, "%s/%s", folder[1] ? folder : "", name_of(path));
    phone_fail(device, "io", "cannot write %s: %s", path, strerror(errno));
    return NULL;
}

/* The output that the command would name for itself here. */
static const char *find_default_out(phone *device, const arguments *given) {
    struct stat facts;
    if (stat(given->operand, &facts) == 0 && S_ISFIFO(facts.st_mode)) {
        wrong_call(device->error, "%s is a pipe, which can be read only once; give --out",
                   given->operand);
        return NULL;
    }
    ttrain_model *model = NULL;
    ttrain_model_options for_model = model_options(given);
    for_model.isa = for_model.gemm = NULL; /* those are the phone's to judge */
    for_model.warn = for_model.inform = NULL;
    for_model.report_init = NULL;
    if (ttrain_model_open(&model, given->operand, &for_model, device->error) != TTRAIN_OK) {
        explain_wrong_model(given, device->error);
        return NULL;
    }
    char *made = given->command->default_out(given, model, device->error);
    ttrain_model_free(model);
    const char *path = made ? format_text(device, "%s", made) : NULL;
    free(made);
    return path;
}

static const char *without_last_slashes(phone *device, const char *path) {
    int length = (int)strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return format_text(device, "%.*s", length, path);
}

/* Chooses the job's id and target, and refuses what the command would refuse to replace here.
 * `output` gets the option and the path that the phone is to write, if any. */
static bool plan_output(phone *device, const arguments *given, const part *parts, job *work,
                        part *output) {
    bool confined = false;
    for (; parts->known || parts->value; parts++)
        confined = confined || (parts->input && device_path(parts->value));
    work->replaces = given->text[OPTION_FORCE] != NULL;
    for (const option_use *use = given->command->options; use->id; use++) {
        const option *known = &options[use->id];
        work->continues = work->continues || (known->continues && given->text[use->id]);
        work->replaces = work->replaces || use->replaces;
        if (known->path == PATH_OUTPUT)
            *output = (part){.known = known, .value = given->text[use->id]};
    }
    if (!output->value && !confined && given->command->default_out &&
        !(output->value = find_default_out(device, given)))
        return false;
    const char *path = output->value;
    if (!path || device_path(path)) {
        /* Calls that write the same file there share an id, so that only one runs at a time and a
         * resumed run takes over its job. A default output is named after the model. */
        const char *unique = format_text(device, "%ld %ld", (long)getpid(), (long)time(NULL));
        const char *written = path ? path : given->command->default_out ? given->operand : unique;
        work->id = short_key(device, format_text(device, "written there: %s", written));
        return true;
    }
    bool is_adapter = given->text[OPTION_ADAPTER] != NULL,
         exports = given->command == &export_command;
    bool replaces = work->continues || work->replaces;
    ttrain_status checked =
        exports ? ttrain_check_export_output(path, is_adapter, replaces, device->error)
                : ttrain_check_output(path, replaces, device->error);
    bool is_folder = exports && (is_adapter || ttrain_names_folder(path));
    if (is_folder)
        path = without_last_slashes(device, path);
    if (!check_out_spares_inputs(given, device->error) || checked != TTRAIN_OK ||
        !(work->target = absolute_path(device, path)))
        return false;
    work->id = short_key(device, work->target);
    /* The slash may be all that shows a name with a dot to be a folder's. */
    bool needs_slash = is_folder && strcmp(path, output->value) != 0 && !ttrain_names_folder(path);
    output->value =
        format_text(device, "%s%s", job_output(device, work->id, path), needs_slash ? "/" : "");
    rename_in_output(device, job_output(device, work->id, ""), folder_of(device, path));
    return true;
}

/* A "device:" path must not be taken for an option, for standard input or for a number. */
static const char *path_on_phone(phone *device, const char *path) {
    const char *there = device_path(path);
    double number;
    if (there && (!*there || *there == '-' || parse_number(there, &number)))
        return format_text(device, "./%s", there);
    return there ? there : path;
}

static void add_part(phone *device, job *work, const option *known, const char *value) {
    const char *word = !known  ? value
                       : value ? format_text(device, "%s=%s", known->name, value)
                               : known->name;
    work->line = format_text(device, "%s %s", work->line, shell_word(device, word));
}

static bool takes_base(const command *called) {
    const option_use *use = called->options;
    while (use->id && use->id != OPTION_BASE)
        use++;
    return use->id;
}

static bool may_have_base(const arguments *given, const part *input) {
    struct stat facts;
    if (input->known == &options[OPTION_INIT]) /* of which a folder is pushed whole */
        return stat(input->value, &facts) == 0 && S_ISREG(facts.st_mode);
    if (input->known)
        return input->known == &options[OPTION_BASE];
    return takes_base(given->command) &&
           (given->command->repeats_operand || input->value == given->operand);
}

/* Returns its path on the phone, or NULL. */
static const char *push_part(const arguments *given, const part *input, base_list *bases) {
    phone *device = bases->device;
    const char *remote = NULL;
    if (may_have_base(given, input) &&
        !push_base_of(bases, input->value, input->known != &options[OPTION_INIT], &remote))
        return NULL;
    if (remote)
        return remote;
    if (input->known == &options[OPTION_BASE]) {
        phone_fail(device, "io", "--base: %s is not a folder with a config.json", input->value);
        return NULL;
    }
    bool is_onnx = given->command == &import_command && !input->known;
    return (is_onnx ? push_onnx_model : push_input)(device, input->value);
}

/* Pushes the inputs, and writes the call with the phone's paths. */
static bool translate_call(phone *device, const arguments *given, const part *parts,
                           const part *output, job *work) {
    const char *moved_to = given->text[OPTION_BASE];
    bool base_is_there = moved_to && device_path(moved_to);
    base_list bases = {device, given->operand && !device_path(given->operand) ? given : NULL,
                       .moved_to = moved_to,
                       .target = given->text[OPTION_ADAPTER] ? NULL : work->target};
    for (; parts->known || parts->value; parts++) {
        const char *value = parts->value;
        if (parts->known && parts->known->path == PATH_OUTPUT)
            continue;
        if (parts->input && device_path(value)) {
            value = path_on_phone(device, value);
        } else if (parts->input) {
            const char *pushed =
                base_is_there ? push_input(device, value) : push_part(given, parts, &bases);
            if (!pushed)
                return false;
            if (strcmp(value, "-") == 0)
                work->line = format_text(device, "%s <%s", work->line, pushed);
            else
                value = pushed;
        }
        add_part(device, work, parts->known, value);
    }
    if (output->value)
        add_part(device, work, output->known, path_on_phone(device, output->value));
    work->environment = base_environment(&bases);
    return true;
}

/* A job that outlives the cable gets all of its input first. */
static bool connect_input(phone *device, const command *called, bool detach, job *work) {
    work->converses = called->converses && !detach;
    if (!called->converses || !detach)
        return true;
    if (isatty(STDIN_FILENO))
        return wrong_call(device->error,
                          "a detached %s cannot read a terminal; give it a file with \"<\"",
                          called->name);
    const char *pushed = push_input(device, "-");
    if (pushed)
        work->line = format_text(device, "%s <%s", work->line, pushed);
    return pushed != NULL;
}

static bool run_command(phone *device, char **words, bool detach, arguments *given, int *status) {
    job work = {.call = words[0], .line = shell_word(device, words[0])};
    size_t count = 1;
    for (; words[count]; count++)
        work.call = format_text(device, "%s %s", work.call, words[count]);
    if (!parse_arguments((int)count, words, given, device->error))
        return false;
    if (given->help) {
        if (given->command)
            print_command_help(given->command);
        else
            print_adb_help();
        return true;
    }
    const part *parts = split_call(device, words + 1, count);
    part output = {0};
    if (!plan_output(device, given, parts, &work, &output) || !connect_phone(device) ||
        !install_binary(device) || !translate_call(device, given, parts, &output, &work) ||
        !connect_input(device, given->command, detach, &work) || !prepare_job(device, &work))
        return false;
    if (given->command->default_out && !work.target && !device->json)
        fputs("the output stays on the phone\n", stderr);
    return detach ? detach_job(device, &work) : run_job(device, &work, status);
}

static bool manage_jobs(phone *device, job_command verb, char **words, int *status) {
    const char *id = NULL;
    bool force = false, takes_job = job_commands[verb].value_name != NULL;
    for (; *words; words++) {
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) {
            print_adb_help();
            return true;
        }
        if (verb == JOB_COLLECT && strcmp(*words, "--force") == 0)
            force = true;
        else if (takes_job && !id && **words != '-')
            id = *words;
        else if (strcmp(*words, "--json") != 0)
            return wrong_call(device->error,
                              "unexpected argument \"%s\"; see \"ttrain adb --help\"", *words);
    }
    if (!connect_phone(device) || (takes_job && !find_job(device, &id)))
        return false;
    switch (verb) {
    case JOB_LIST:
        return list_jobs(device);
    case JOB_CLEAN:
        return clean_inputs(device);
    case JOB_FOLLOW:
        return follow_job(device, id, status);
    case JOB_STOP:
        return stop_job(device, id);
    case JOB_COLLECT:
        return collect_job(device, id, force, status);
    default:
        return discard_job(device, id);
    }
}

/* Takes "-s SERIAL" and "--detach" out of the words, wherever they are before a "--". */
static bool take_own_options(phone *device, char **words, bool *detach) {
    char **kept = words;
    bool options_ended = false, complete = true;
    for (; *words; words++) {
        options_ended = options_ended || strcmp(*words, "--") == 0;
        device->json = device->json || (!options_ended && strcmp(*words, "--json") == 0);
        if (!options_ended && is_followed_by_value(words)) {
            *kept++ = *words++;
            *kept++ = *words;
        } else if (!options_ended && strcmp(*words, "--detach") == 0) {
            *detach = true;
        } else if (options_ended || strcmp(*words, "-s") != 0) {
            *kept++ = *words;
        } else if (words[1]) {
            device->serial = *++words;
        } else {
            complete = false;
        }
    }
    *kept = NULL;
    return complete || wrong_call(device->error, "-s needs a value: -s SERIAL");
}

/* Refuses a word that is a command neither for the phone nor for its jobs. */
static bool check_command_name(const char *word, ttrain_error *error) {
    const char *names[MOST_COMMANDS + JOB_COMMAND_COUNT];
    size_t count = 0;
    if (*word == '-' || strcmp(word, "help") == 0)
        return true;
    for (; commands[count] && count < MOST_COMMANDS; count++)
        if (strcmp(word, names[count] = commands[count]->name) == 0)
            return true;
    for (const adb_word *verb = job_commands; verb->name; verb++)
        names[count++] = verb->name;
    wrong_call(error, "unknown command \"%s\"", word);
    suggest_or_refer(word, names, count, "adb", error);
    return false;
}

static bool dispatch(phone *device, char **words, arguments *given, int *status) {
    bool detach = false;
    if (!take_own_options(device, words, &detach))
        return false;
    if (!words[0] || strcmp(words[0], "--version") == 0)
        return wrong_call(device->error, "adb needs a command; see \"ttrain adb --help\"");
    for (job_command verb = JOB_LIST; verb < JOB_COMMAND_COUNT; verb++)
        if (strcmp(words[0], job_commands[verb].name) == 0)
            return detach ? wrong_call(device->error, "%s has no option \"--detach\"", words[0])
                          : manage_jobs(device, verb, words + 1, status);
    return check_command_name(words[0], device->error) &&
           run_command(device, words, detach, given, status);
}

int run_adb_call(char **words, arguments *given, ttrain_error *error, const char **code) {
    const char *serial = getenv("ANDROID_SERIAL");
    phone device = {.serial = serial && *serial ? serial : NULL, .error = error};
    int status = EXIT_DONE;
    bool done = dispatch(&device, words, given, &status);
    /* As on the desktop, training's result is its checkpoint and not what it printed. */
    if (done && given->command != &train_command && (fflush(stdout) != 0 || ferror(stdout)))
        done = phone_fail(&device, "io", "cannot write to standard output");
    if (done)
        error->status = TTRAIN_OK;
    given->text[OPTION_JSON] = device.json ? "--json" : NULL;
    *code = device.code;
    close_phone(&device);
    return done ? status : EXIT_FAILED;
}
