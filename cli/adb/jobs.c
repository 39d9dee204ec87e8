#include "adb/jobs.h"

#include "adb/files.h"
#include "inputs.h"
#include "output/json.h"
#include "output/plain.h"
#include "output/progress.h"
#include "signals.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `await` gives a job $1 tenths of a second to end. */
static const char functions[] =
    DEFINE_RUNNING "await() { n=$1; while running && ((n-- > 0)); do sleep 0.1; done; }\n";

enum { UNKNOWN_STATUS = -1, BY_SIGNAL = 128 };

typedef struct {
    bool running, has_output, output_is_folder;
    int status;
    const char *base, *target, *call; /* empty if there is none */
} job_facts;

static const char *job_script(phone *device, const char *id, const char *script) {
    return format_text(device, "%sj=jobs/%s\n%s", functions, id, script);
}

/* `patience` is how many seconds it may take to end. */
static bool examine_job(phone *device, const char *id, int patience, job_facts *facts) {
    const char *script = format_text(
        device,
        "await %d; running && s=running; t=$(cat $j/target 2>/dev/null; print .); t=${t%%.}\n"
        "o=; f=$j/out/${t##*/}; [ -f \"$f\" ] && o=file\n"
        "[[ -d $f && -n $(ls \"$f\") ]] && o=folder\n"
        "print -rn -- \"$s\037$o\037$(cat $j/base)\037$t\037$(cat $j/command)\"",
        10 * patience);
    char *rest, *fields[5];
    if (!ask_phone(device, job_script(device, id, script), &rest))
        return false;
    for (size_t i = 0; i < 5; i++)
        fields[i] = rest ? strsep(&rest, "\037") : "";
    char *end;
    int status = (int)strtol(fields[0], &end, 10);
    *facts = (job_facts){.running = strcmp(fields[0], "running") == 0,
                         .has_output = *fields[1],
                         .output_is_folder = strcmp(fields[1], "folder") == 0,
                         .status = end == fields[0] ? UNKNOWN_STATUS : status,
                         .base = fields[2],
                         .target = fields[3],
                         .call = fields[4]};
    return true;
}

static bool examine_ended_job(phone *device, const char *id, int patience, job_facts *facts) {
    return examine_job(device, id, patience, facts) &&
           (!facts->running ||
            phone_fail(device, "busy",
                       "job %s is still running; see \"ttrain adb follow %s\" and \"ttrain adb "
                       "stop %s\"",
                       id, id, id));
}

const char *job_output(phone *device, const char *id, const char *target) {
    return format_text(device, "jobs/%s/out/%s", id, name_of(target));
}

/* The phone's output may take the place only of the file that the job started from. */
static bool check_target_unchanged(phone *device, const char *id, const job_facts *facts) {
    const char *now = fingerprint(device, facts->target);
    if (!now || strcmp(now, "none") == 0 || strcmp(now, facts->base) == 0)
        return now != NULL;
    return phone_fail(device, "exists",
                      "%s has changed here since the phone began its own; \"ttrain adb collect %s "
                      "--force\" keeps the phone's, and \"ttrain adb discard %s\" keeps this one",
                      facts->target, id, id);
}

bool prepare_job(phone *device, const job *work) {
    /* A run that was cut off a moment ago may still be saving. */
    enum { SAVING_SECONDS = 5 };
    job_facts left;
    if (!examine_ended_job(device, work->id, SAVING_SECONDS, &left))
        return false;
    bool inherits = left.has_output && (work->continues || !work->replaces);
    if (inherits && !check_target_unchanged(device, work->id, &left))
        return false;
    const char *base = work->target ? fingerprint(device, work->target) : "none";
    if (!base)
        return false;
    /* The state's room is taken now, so that a full phone can still record how the job ended. */
    const char *script = format_text(
        device,
        "%s mkdir -p $j/out && print -rn -- %s >$j/command && print -rn -- %s >$j/target &&\n"
        "print -n %s >$j/base && print '0 ?' >$j/state && rm -f $j/stdout $j/stderr && exit\n"
        "%s print 'cannot write the job: No space left on device' >&2; exit 1",
        inherits ? "" : "rm -rf $j;", shell_word(device, work->call),
        shell_word(device, work->target ? work->target : ""), base, inherits ? "" : "rm -rf $j;");
    if (!ask_phone(device, job_script(device, work->id, script), NULL))
        return false;
    if (inherits || !work->continues || strcmp(base, "none") == 0)
        return true;
    const char *output = shell_word(device, job_output(device, work->id, work->target));
    char *real = realpath(work->target, NULL);
    bool pushed = push_file(device, real ? real : work->target,
                            format_text(device, "jobs/%s/partial", work->id));
    free(real);
    return pushed && ask_phone(device,
                               format_text(device, "f=jobs/%s/partial; chmod 600 $f && mv $f %s",
                                           work->id, output),
                               NULL);
}

/* The shell stays, to pass signals on and to record the status. Only its child offers itself to be
 * killed when memory is short; some old kernels do not allow that. The shell's command line shows
 * which inputs are in use. A trap ends `wait` with the signal's status, so it waits again, and gets
 * 127 if it had the child's already. */
static const char *supervised(phone *device, const job *work, const char *environment) {
    return format_text(
        device,
        "f=jobs/%s/state; %s; %s\n"
        "exec 3<&0; { print 1000 2>/dev/null >/proc/self/oom_score_adj\n"
        "  exec ./ttrain <&3 3<&- %s; } & p=$!\n"
        "trap 't=1; kill $p 2>/dev/null' HUP TERM; trap 't=1; kill -INT $p 2>/dev/null' USR1\n"
        "trap '' PIPE; print \"$$ ?\" 1<>$f\n"
        "s=127; while t=; wait $p; r=$?; ((r == 127)) || s=$r; [[ $t ]] || kill -0 $p\n"
        "do :; done 2>/dev/null\n"
        "print \"$$ $s\" 1<>$f; exit $s",
        work->id, work->environment, environment, work->line);
}

bool discard_job(phone *device, const char *id) {
    job_facts facts;
    return examine_ended_job(device, id, 0, &facts) &&
           ask_phone(device, job_script(device, id, "rm -rf $j"), NULL);
}

static bool take_output(phone *device, const char *id, bool force, job_facts *facts) {
    if (!examine_ended_job(device, id, 0, facts))
        return false;
    if (facts->has_output && ((!force && !check_target_unchanged(device, id, facts)) ||
                              !(facts->output_is_folder ? pull_folder : pull_output)(
                                  device, job_output(device, id, facts->target), facts->target)))
        return false;
    return ask_phone(device, job_script(device, id, "rm -rf $j"), NULL);
}

/* With its shell, or alone, as Android does when memory is short. Either way it did not save. */
static bool was_killed(int status) {
    return status == UNKNOWN_STATUS || status == BY_SIGNAL + SIGKILL;
}

static bool give_status(phone *device, const char *id, int ended_with, int *status) {
    *status = ended_with;
    return !was_killed(ended_with) ||
           phone_fail(device, "job",
                      "job %s was killed, perhaps for want of memory, or the phone restarted; to "
                      "train on from the last save, repeat its command with --resume (in place of "
                      "any --force), and to "
                      "take less memory, add --memory-limit",
                      id);
}

static const char signal_job[] = "if running; then kill $p; print stopping; fi\n";

bool run_job(phone *device, const job *work, int *status) {
    int width = terminal_width();
    const char *environment =
        width ? format_text(device, "export " WIDTH_VARIABLE "=%d", width) : "";
    relay_plan plan = {.on_signal = job_script(device, work->id, signal_job)};
    job_facts facts;
    device->shielded = true;
    cancel_on_signals(NULL);
    if (work->converses) {
        plan.forwards_input = true;
        plan.on_interrupt = job_script(device, work->id, "! running || kill -USR1 $p");
        count_interrupts();
        if (isatty(STDIN_FILENO))
            environment = format_text(device, "export " TYPING_VARIABLE "=1; %s", environment);
    }
    return relay_script(device, supervised(device, work, environment), &plan, status) &&
           take_output(device, work->id, false, &facts) &&
           give_status(device, work->id, *status, status);
}

bool detach_job(phone *device, const job *work) {
    const char *script =
        format_text(device,
                    "nohup setsid sh -c %s </dev/null >$j/stdout 2>$j/stderr &\n"
                    "n=100; while running; ((p == 0 && n-- > 0)); do sleep 0.1; done\n"
                    "((p)) || { cat $j/stderr >&2; exit 1; }",
                    shell_word(device, supervised(device, work, "")));
    if (!ask_phone(device, job_script(device, work->id, script), NULL))
        return false;
    if (device->json) {
        json_begin("detached");
        json_string("job", work->id);
        json_end();
    } else {
        puts(work->id);
        fprintf(stderr,
                "detached; \"ttrain adb follow %s\" shows it, and \"ttrain adb collect %s\" "
                "fetches its output\n",
                work->id, work->id);
    }
    return true;
}

/* One a line. */
static bool list_ids(phone *device, char **ids) {
    return ask_phone(device, "for j in jobs/*; do [ ! -d $j ] || print ${j#*/}; done", ids);
}

bool find_job(phone *device, const char **id) {
    char *ids;
    if (!list_ids(device, &ids))
        return false;
    int matches = 0;
    const char *found = NULL;
    for (const char *each; (each = strsep(&ids, "\n")) && *each;) {
        if (!*id || strcmp(each, *id) == 0) {
            found = each;
            matches++;
        }
    }
    if (matches != 1)
        return phone_fail(device, "job", "%s; see \"ttrain adb list\"",
                          matches ? "the phone has several jobs, so name one"
                          : *id   ? format_text(device, "the phone has no job %s", *id)
                                  : "the phone has no jobs");
    *id = found;
    return true;
}

static const char *state_of(const job_facts *facts) {
    if (facts->running)
        return "running";
    if (was_killed(facts->status))
        return "lost";
    switch (facts->status) {
    case EXIT_DONE:
        return "finished";
    case EXIT_STOPPED:
    case BY_SIGNAL + SIGHUP:
    case BY_SIGNAL + SIGINT:
    case BY_SIGNAL + SIGTERM:
        return "stopped";
    default:
        return "failed";
    }
}

static void show_job(const phone *device, const char *id, const job_facts *facts) {
    const char *state = state_of(facts);
    if (!device->json) {
        printf("%s  %-8s  ", id, state);
        print_plain(stdout, facts->call, 0);
        putchar('\n');
        return;
    }
    json_begin("job");
    json_string("job", id);
    json_string("state", state);
    if (facts->status != UNKNOWN_STATUS)
        json_integer("exit_status", facts->status);
    json_string("command", facts->call);
    if (*facts->target)
        json_string("out", facts->target);
    json_end();
}

bool list_jobs(phone *device) {
    char *ids;
    if (!list_ids(device, &ids))
        return false;
    for (const char *id; (id = strsep(&ids, "\n")) && *id;) {
        job_facts facts;
        if (!examine_job(device, id, 0, &facts))
            return false;
        show_job(device, id, &facts);
    }
    return true;
}

/* Shows what the job has printed, until it ends. */
static bool relay_job(phone *device, const char *id, const job_facts *facts) {
    static const char script[] =
        "show() { n=0; [ -f $j/$1 ] || return; n=$(stat -c %s $j/$1)\n"
        "  ((n == $2)) || tail -c +$(($2 + 1)) $j/$1 2>/dev/null | head -c $((n - $2)); }\n"
        "o=0 e=0; while running; r=$?; show stderr $e >&2; e=$n; show stdout $o; o=$n; ((r == 0))\n"
        "do sleep 0.3; done";
    int status;
    rename_in_output(device, job_output(device, id, ""), folder_of(device, facts->target));
    return relay_script(device, job_script(device, id, script), &(relay_plan){0}, &status);
}

bool follow_job(phone *device, const char *id, int *status) {
    job_facts facts;
    return examine_job(device, id, 0, &facts) && relay_job(device, id, &facts) &&
           examine_job(device, id, 0, &facts) && give_status(device, id, facts.status, status);
}

bool stop_job(phone *device, const char *id) {
    enum { STOPPING_SECONDS = 600 };
    job_facts facts;
    if (!ask_phone(device, job_script(device, id, signal_job), NULL) ||
        !examine_ended_job(device, id, STOPPING_SECONDS, &facts))
        return false;
    show_job(device, id, &facts);
    return true;
}

bool collect_job(phone *device, const char *id, bool force, int *status) {
    /* What it printed goes with its folder, and may be its only result. */
    job_facts facts;
    if (!examine_ended_job(device, id, 0, &facts) || !relay_job(device, id, &facts))
        return false;
    if (ferror(stdout))
        return phone_fail(device, "io", "cannot write to standard output");
    if (!take_output(device, id, force, &facts) || !give_status(device, id, facts.status, status))
        return false;
    *status = *status == BY_SIGNAL + SIGTERM ? EXIT_STOPPED : *status; /* by stop_job */
    return true;
}
