#include "advice.h"

#include "failure.h"
#include "installed.h"
#include "parse/values.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* True if there is such a file, which it then names. */
static bool offer_file(const char *folder, const char *name, const char *ending,
                       ttrain_error *error) {
    char path[PATH_MAX];
    struct stat facts;
    int length = snprintf(path, sizeof path, "%s%s%s%s", folder, *folder ? "/" : "", name, ending);
    if (length >= (int)sizeof path || stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return false;
    advise(error, "; did you mean \"%s\"?", path);
    return true;
}

static bool is_named_like_data(const char *path) {
    static const char *const endings[] = {".csv", ".tsv", ".txt", ".npy", ".npz", ".gz"};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (has_ending(path, endings[i]))
            return true;
    return false;
}

/* ORG/NAME in the address of a model's page or file, with its length; NULL for any other text. */
static const char *name_in_address(const char *address, int *length) {
    static const char *const hosts[] = {"huggingface.co/", "www.huggingface.co/", "hf.co/"};
    const char *scheme = strstr(address, "://"), *host = scheme ? scheme + 3 : address;
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++) {
        if (strncmp(host, hosts[i], strlen(hosts[i])) != 0)
            continue;
        const char *name = host + strlen(hosts[i]), *end = name + strcspn(name, "/?#");
        if (*end == '/' && end[1])
            end += 1 + strcspn(end + 1, "/?#");
        *length = (int)(end - name);
        return *length ? name : NULL;
    }
    return NULL;
}

static bool may_be_published(const arguments *given) {
    const char *path = given->operand;
    return given->command != &plot_command && given->command != &average_command &&
           !has_ending(path, ".json") && !has_ending(path, ".ttrain") && !is_named_like_data(path);
}

/* It may lack its ending, or be one of the specs of a source tree or an installed one. */
static bool offer_similar_file(const arguments *given, ttrain_error *error) {
    const char *path = given->operand, *slash = strrchr(path, '/'),
               *name = slash ? slash + 1 : path;
    const char *ending = strchr(name, '.') ? "" : ".json";
    char folder[PATH_MAX];
    if (strcmp(given->command->operand, "RUN") == 0 && !given->text[OPTION_INIT])
        return offer_file("", path, ".ttrain", error);
    return offer_file("", path, ending, error) || offer_file("", path, ".ttrain", error) ||
           offer_file("models", name, ending, error) ||
           (find_installed_models(folder) && offer_file(folder, name, ending, error));
}

static void advise_on_missing_model(const arguments *given, ttrain_error *error) {
    int length;
    const char *path = given->operand, *name = name_in_address(path, &length),
               *base = given->text[OPTION_BASE];
    if (name)
        fail(error, error->status,
             "%s: ttrain never uses the network; run \"hf download %.*s\", and give %.*s as the "
             "model",
             path, length, name, length, name);
    else if (offer_similar_file(given, error) || !may_be_published(given))
        return;
    else if (base)
        fail(error, error->status,
             "%s is not there, and --base only finds a checkpoint's base; if the model has moved, "
             "give %s in its place",
             path, base);
    else if (!strchr(path, '/'))
        advise(error, "; to download a published model, run \"hf download ORG/%s\"", path);
}

static bool holds_file(const char *folder, const char *name) {
    char path[PATH_MAX];
    struct stat facts;
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
           stat(path, &facts) == 0;
}

static bool starts_like_a_spec(const char *path) {
    char first = 0;
    FILE *file = fopen(path, "re");
    bool starts = file && fscanf(file, " %c", &first) == 1 && first == '{';
    if (file)
        fclose(file);
    return starts;
}

/* What to do with a file that is no model, or NULL if its name says nothing. */
static const char *use_of(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0 || !(S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode)))
        return NULL;
    if (has_ending(path, ".onnx"))
        return "\"ttrain import\" makes a checkpoint of it";
    if (has_ending(path, ".gguf"))
        return "GGUF is only written, so give the folder that it was made from";
    if (holds_file(path, "adapter_config.json"))
        return "an adapter goes after --init, beside the model that it adapts";
    if (has_ending(path, ".safetensors") || holds_file(path, "model.safetensors"))
        return "weights alone go after --init, beside their spec; a published model is a folder "
               "with a config.json";
    if (S_ISDIR(facts.st_mode))
        return "a published model's folder has a config.json, and data goes after --data";
    if (is_named_like_data(path) && !starts_like_a_spec(path))
        return "the model comes first, and data after --data";
    return NULL;
}

/* In place of a message on where the file first differs from JSON. */
void explain_wrong_model(const arguments *given, ttrain_error *error) {
    const char *path = given->operand, *use = holds_file(path, "config.json") ? NULL : use_of(path);
    if (use && error->status != TTRAIN_ERROR_USAGE && error->status != TTRAIN_ERROR_MEMORY &&
        ttrain_error_is_about(error, path))
        fail(error, error->status, "%s: expected a spec or a checkpoint; %s", path, use);
}

/* As in "--set width=8", where the error is about the unknown key "width". */
static bool blames_short_override(const arguments *given, const ttrain_error *error) {
    for (size_t i = 0; i < given->override_count; i++) {
        const char *override = given->overrides[i];
        int length = (int)strcspn(override, "=.[");
        char key[TTRAIN_MESSAGE_SIZE];
        snprintf(key, sizeof key, "%.*s", length, override);
        if (override[length] == '=' && ttrain_error_is_about(error, key))
            return true;
    }
    return false;
}

static bool is_published_config(const char *path) {
    const char *slash = strrchr(path, '/');
    return strcmp(slash ? slash + 1 : path, "config.json") == 0;
}

void add_advice(const arguments *given, ttrain_error *error) {
    if (error->status == TTRAIN_ERROR_EXISTS)
        advise(error, "; --force replaces it%s",
               given->command == &train_command ? ", --resume continues its run, --continue does "
                                                  "so on new data, and --out names another file"
                                                : "");
    else if (error->status == TTRAIN_ERROR_SPEC && blames_short_override(given, error))
        advise(error, "; --set takes a whole path, such as vars.width or optimizer.lr");
    else if (error->status == TTRAIN_ERROR_SPEC && given->operand &&
             is_published_config(given->operand))
        advise(error, "; for a published model, name its folder");
    else if (error->status == TTRAIN_ERROR_IO && given->operand &&
             given->command != &import_command && ttrain_error_is_about(error, given->operand) &&
             stat(given->operand, &(struct stat){0}) != 0 && errno == ENOENT)
        advise_on_missing_model(given, error);
}
