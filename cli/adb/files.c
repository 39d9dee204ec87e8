#include "adb/files.h"

#include "installed.h"
#include "output/figures.h"
#include "ttrain_tools.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* One of the files that make up an input. `inside` is "" or starts with a slash. */
typedef struct listed_file {
    struct listed_file *next;
    const char *inside;
} listed_file;

typedef struct {
    listed_file *files;
    uint64_t sum, bytes;
    bool irregular; /* the folder cannot be pushed whole: it holds a link, or more than is listed */
    bool has_siblings; /* it is a file and some beside it, listed from their folder */
} listing;

const char *name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *folder_of(phone *device, const char *path) {
    return format_text(device, "%.*s", (int)(name_of(path) - path), path);
}

static uLong crc_of_text(const char *text) {
    return crc32(0, (const Bytef *)text, (uInt)strlen(text));
}

const char *short_key(phone *device, const char *text) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    return format_text(device, "%08lx", crc_of_text(format_text(device, "%s:%s", host, text)));
}

static bool fail_to_read(phone *device, const char *path) {
    return phone_fail(device, "io", "cannot read %s: %s", path, strerror(errno));
}

static bool list_file(phone *device, const char *path, const char *inside, listing *found) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail_to_read(device, path);
    unsigned char chunk[1 << 16];
    uLong crc = crc_of_text(inside), adler = 1;
    while (!feof(file) && !ferror(file)) {
        uInt count = (uInt)fread(chunk, 1, sizeof chunk, file);
        crc = crc32(crc, chunk, count);
        adler = adler32(adler, chunk, count);
        found->bytes += count;
    }
    bool whole = !ferror(file) || fail_to_read(device, path);
    fclose(file);
    found->sum += (uint64_t)crc << 32 | adler; /* a folder's order does not matter */
    listed_file *added = keep(device, sizeof *added);
    *added = (listed_file){found->files, inside};
    found->files = added;
    return whole;
}

/* Links are followed. Within a folder, what is neither a file nor a folder is left out. */
static bool list_tree(phone *device, const char *root, const char *inside, listing *found) {
    const char *path = format_text(device, "%s%s", root, inside);
    struct stat facts;
    bool listed_there = lstat(path, &facts) == 0;
    if (!listed_there || !(S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode)))
        found->irregular = true;
    /* The phone could not miss a file whose link is broken. A hidden one is an editor's lock. */
    bool needed = listed_there && *inside && *name_of(inside) != '.';
    if (stat(path, &facts) != 0)
        return (errno == ENOENT && !needed) || fail_to_read(device, path);
    if (!S_ISDIR(facts.st_mode))
        return !S_ISREG(facts.st_mode) || list_file(device, path, inside, found);
    DIR *folder = opendir(path);
    if (!folder)
        return fail_to_read(device, path);
    bool listed = true;
    for (const struct dirent *entry; listed && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            listed =
                list_tree(device, root, format_text(device, "%s/%s", inside, entry->d_name), found);
    closedir(folder);
    return listed;
}

static const char *describe_listing(phone *device, const listing *found) {
    return found->files ? format_text(device, "%016" PRIx64 "%" PRIx64, found->sum, found->bytes)
                        : "none";
}

const char *fingerprint(phone *device, const char *path) {
    listing found = {0};
    return list_tree(device, path, "", &found) ? describe_listing(device, &found) : NULL;
}

/* Removes what the shell's `patterns` match, but for the inputs of this call and of running jobs.
 * `spared`, if not NULL, gets a line for each of those. */
static bool remove_inputs(phone *device, const char *patterns, char **spared) {
    const char *script = format_text(
        device,
        DEFINE_RUNNING
        "used='%s'; for j in jobs/*; do running && used+=$(cat /proc/$p/cmdline); done\n"
        "for d in %s inputs/removed.*; do\n"
        "  if [[ $used = *\"$d\"* ]]; then print $d\n"
        "  elif mv $d inputs/removed.$$ 2>/dev/null; then rm -rf inputs/removed.$$ || exit; fi\n"
        "done",
        device->inputs ? device->inputs : "", patterns);
    return ask_phone(device, script, spared);
}

bool clean_inputs(phone *device) {
    char *spared;
    if (!remove_inputs(device, "inputs/*", &spared))
        return false;
    if (*spared && !device->json)
        fputs("the inputs of running jobs were kept; see \"ttrain adb list\"\n", stderr);
    return ask_phone(device, "rmdir inputs 2>/dev/null; :", NULL);
}

/* Earlier versions from the same place go before a push, so that a growing file does not fill the
 * phone. So do pushes that were cut off: each is named after its process on this desktop. */
static bool remove_earlier_versions(phone *device, const char *place) {
    char *partials;
    if (!ask_phone(device, format_text(device, "print -n inputs/partial.%s.*", place), &partials))
        return false;
    const char *patterns = format_text(device, "inputs/%s-*", place);
    for (const char *each; (each = strsep(&partials, " "));) {
        const char *dot = strrchr(each, '.');
        pid_t owner = dot ? (pid_t)strtol(dot + 1, NULL, 10) : 0;
        if (owner > 0 && (owner == getpid() || kill(owner, 0) != 0))
            patterns = format_text(device, "%s %s", patterns, each);
    }
    return remove_inputs(device, patterns, NULL);
}

/* "adb push" goes on in a folder that is removed under it, so only the file "begun" shows that all
 * of it is there. It also gives the owner's rights to everyone. */
static bool publish_input(phone *device, const char *partial, const char *folder) {
    const char *script =
        format_text(device,
                    "t=%s f=%s; [ -f $t/begun ] || { print removed; exit; }\n"
                    "chmod -R go-rwx $t && sync && { [ -d $f ] || mv $t/files $f; } && rm -rf $t",
                    partial, folder);
    char *removed;
    return ask_phone(device, script, &removed) &&
           (!*removed || phone_fail(device, "busy",
                                    "\"ttrain adb clean\" removed an input while it was being "
                                    "pushed; repeat the command"));
}

static bool push_listing(phone *device, const char *root, const listing *found, const char *name,
                         const char *place, const char *folder) {
    const char *partial = format_text(device, "inputs/partial.%s.%ld", place, (long)getpid());
    bool pushed =
        remove_earlier_versions(device, place) &&
        ask_phone(device, format_text(device, "mkdir -p %s/files && : >%s/begun", partial, partial),
                  NULL);
    /* A call of adb for each of a folder's thousands of pictures would take minutes. */
    const listed_file whole = {.inside = ""};
    const listed_file *first = found->irregular || found->has_siblings ? found->files : &whole;
    const char *top = found->has_siblings ? format_text(device, "%s/files", partial)
                                          : format_text(device, "%s/files/%s", partial, name);
    for (const listed_file *file = first; file && pushed; file = file->next)
        pushed = push_file(device, format_text(device, "%s%s", root, file->inside),
                           format_text(device, "%s%s", top, file->inside));
    if (pushed && publish_input(device, partial, folder))
        return true;
    if (strcmp(device->code, "disconnected") != 0)
        ask_phone(device, format_text(device, "rm -rf %s", partial), NULL);
    return false;
}

/* `root` is the absolute path that holds what the user called `path`, and `origin` tells it from
 * other inputs. `name` is its own on the phone, or NULL to keep that of `path`. */
static const char *push_unless_there(phone *device, const char *root, const listing *found,
                                     const char *path, const char *origin, const char *name) {
    const char *own = name_of(path);
    bool named = !name && own[strspn(own, ".")] != '\0'; /* unlike "data/" and ".." */
    if (!name)
        name = named ? own : "folder";
    const char *content =
        format_text(device, "%s%08lx", describe_listing(device, found), crc_of_text(name));
    char *folder;
    if (!ask_phone(device,
                   format_text(device, "set -- inputs/*-%s; [ ! -d $1 ] || print -n $1", content),
                   &folder))
        return NULL;
    if (!*folder) {
        const char *place = short_key(device, origin);
        folder = format_text(device, "inputs/%s-%s", place, content);
        if (!device->json) {
            fputs("pushing ", stderr);
            print_plain(stderr, path, 0);
            fprintf(stderr, " (%s)\n", as_bytes((double)found->bytes).text);
        }
        if (!push_listing(device, root, found, name, place, folder))
            return NULL;
    }
    device->inputs = format_text(device, "%s %s", device->inputs ? device->inputs : "", folder);
    const char *remote = format_text(device, "%s/%s", folder, name);
    if (named)
        rename_in_output(device, format_text(device, "%s/", folder), folder_of(device, path));
    else
        rename_in_output(device, remote, path);
    return remote;
}

static const char *push_tree(phone *device, const char *root, const char *path,
                             const char *origin) {
    listing found = {0};
    if (!list_tree(device, root, "", &found))
        return NULL;
    if (!found.files) {
        phone_fail(device, "data", "%s: there are no files in this folder", path);
        return NULL;
    }
    return push_unless_there(device, root, &found, path, origin, NULL);
}

/* An empty private folder, which the caller removes. A private file would not do, since "adb pull"
 * makes its target anew, for all to read. */
static const char *make_scratch(phone *device) {
    const char *folder = getenv("TMPDIR");
    char *path =
        format_text(device, "%s/ttrain-XXXXXX", folder && *folder == '/' ? folder : "/tmp");
    if (mkdtemp(path))
        return path;
    phone_fail(device, "io", "cannot write %s: %s", path, strerror(errno));
    return NULL;
}

static bool drain_into(phone *device, FILE *from, const char *path, const char *scratch) {
    FILE *to = fopen(scratch, "wbe");
    char chunk[1 << 16];
    while (to && !feof(from) && !ferror(from) && !ferror(to))
        fwrite(chunk, 1, fread(chunk, 1, sizeof chunk, from), to);
    bool written = to && !ferror(to);
    if ((to && fclose(to) != 0) || !written)
        return phone_fail(device, "io", "cannot write %s: %s", scratch, strerror(errno));
    return !ferror(from) || fail_to_read(device, path);
}

/* A stream is read to its end first, so that a lost connection cannot pass for that end. */
static const char *push_stream(phone *device, FILE *from, const char *path) {
    const char *scratch = make_scratch(device), *remote = NULL;
    if (!scratch)
        return NULL;
    const char *copy = format_text(device, "%s/stream", scratch);
    if (drain_into(device, from, path, copy))
        remote = push_tree(device, copy, path, path);
    unlink(copy);
    rmdir(scratch);
    return remote;
}

const char *push_input(phone *device, const char *path) {
    if (strcmp(path, "-") == 0)
        return push_stream(device, stdin, path);
    char root[PATH_MAX];
    struct stat facts;
    if (stat(path, &facts) == 0 && (S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode)) &&
        realpath(path, root))
        return push_tree(device, root, path, root);
    FILE *from = fopen(path, "rbe");
    if (!from) {
        fail_to_read(device, path);
        return NULL;
    }
    const char *remote = push_stream(device, from, path);
    fclose(from);
    return remote;
}

typedef struct {
    phone *device;
    const char *root;
    listing found;
    bool failed;
} sibling_listing;

static void list_sibling(const char *name, void *context) {
    sibling_listing *list = context;
    const char *inside = format_text(list->device, "/%s", name);
    list->failed = list->failed || !list_tree(list->device, list->root, inside, &list->found);
}

const char *push_onnx_model(phone *device, const char *path) {
    char root[PATH_MAX];
    struct stat facts;
    if (strcmp(path, "-") == 0 || stat(path, &facts) != 0 || !S_ISREG(facts.st_mode) ||
        !realpath(format_text(device, "%s.", folder_of(device, path)), root))
        return push_input(device, path);
    sibling_listing list = {device, root, .found.has_siblings = true};
    if (ttrain_list_external_data(path, list_sibling, &list, device->error) != TTRAIN_OK)
        return NULL;
    list_sibling(name_of(path), &list);
    return list.failed ? NULL
                       : push_unless_there(device, root, &list.found, path,
                                           format_text(device, "%s/%s", root, name_of(path)), NULL);
}

const char *push_base_files(phone *device, const char *folder, ttrain_names files) {
    char root[PATH_MAX];
    if (!realpath(folder, root)) {
        fail_to_read(device, folder);
        return NULL;
    }
    sibling_listing list = {device, root, .found.irregular = true};
    for (size_t i = 0; i < files.count; i++)
        list_sibling(files.names[i], &list);
    return list.failed
               ? NULL
               : push_unless_there(device, root, &list.found, format_text(device, "%s", folder),
                                   format_text(device, "base %s", root), BASE_FOLDER);
}

/* Lists a link in the scratch folder. `name` may be in a folder of its own, one deep. */
static void list_linked_file(sibling_listing *list, const char *name, const char *path) {
    phone *device = list->device;
    const char *link = format_text(device, "%s/%s", list->root, name);
    char target[PATH_MAX];
    if (list->failed)
        return;
    mkdir(folder_of(device, link), 0700);
    if (!realpath(path, target))
        list->failed = !fail_to_read(device, path);
    else if (symlink(target, link) != 0)
        list->failed = !phone_fail(device, "io", "cannot write %s: %s", link, strerror(errno));
    list_sibling(name, list);
}

const char *push_quantized_base(phone *device, const char *folder, ttrain_names small_files,
                                const char *quantized) {
    sibling_listing list = {device, make_scratch(device), .found.irregular = true};
    if (!list.root)
        return NULL;
    list_linked_file(&list, TTRAIN_QUANTIZED_FILE, quantized);
    for (size_t i = 0; i < small_files.count; i++)
        list_linked_file(&list, small_files.names[i],
                         format_text(device, "%s/%s", folder, small_files.names[i]));
    const char *remote =
        list.failed
            ? NULL
            : push_unless_there(device, list.root, &list.found, format_text(device, "%s", folder),
                                format_text(device, "base %s", quantized), QUANTIZED_BASE_FOLDER);
    for (size_t i = 0; i <= small_files.count; i++) {
        const char *link =
            format_text(device, "%s/%s", list.root,
                        i < small_files.count ? small_files.names[i] : TTRAIN_QUANTIZED_FILE);
        unlink(link);
        rmdir(folder_of(device, link)); /* once it is empty */
    }
    return remote;
}

typedef struct pulled_file {
    struct pulled_file *next;
    const char *remote, *target, *copy;
} pulled_file;

/* An earlier model's chat template, say, would be taken for the new one's. */
static void remove_small_files(const ttrain_base *earlier, void *device) {
    for (size_t i = 0; i < earlier->small_files.count; i++)
        unlink(format_text(device, "%s/%s", earlier->folder, earlier->small_files.names[i]));
}

/* No target is replaced until all have come, so that a lost connection leaves no mixture. `model`
 * is their folder if they are a whole model, or else NULL. */
static bool pull_files(phone *device, pulled_file *files, const char *model) {
    const char *scratch = make_scratch(device);
    if (!scratch)
        return false;
    bool pulled = true;
    size_t count = 0;
    for (pulled_file *file = files; file; file = file->next) {
        file->copy = format_text(device, "%s/%zu-%s", scratch, count++, name_of(file->remote));
        pulled = pulled && pull_file(device, file->remote, file->copy);
    }
    if (pulled && model)
        pulled =
            ttrain_find_base(model, NULL, remove_small_files, device, device->error) == TTRAIN_OK;
    for (const pulled_file *file = files; file; file = file->next) {
        pulled = pulled && ttrain_copy_file(file->copy, file->target, device->error) == TTRAIN_OK;
        unlink(file->copy);
    }
    rmdir(scratch);
    return pulled;
}

bool pull_output(phone *device, const char *remote, const char *target) {
    return pull_files(device, &(pulled_file){.remote = remote, .target = target}, NULL);
}

static bool make_folder(phone *device, const char *path) {
    return mkdir(path, 0777) == 0 || errno == EEXIST ||
           phone_fail(device, "io", "cannot write %s: %s", path, strerror(errno));
}

bool pull_folder(phone *device, const char *remote, const char *target) {
    char *names;
    const char *script = format_text(
        device, "cd %s && for f in * */*; do [ ! -f \"$f\" ] || print -r -- \"$f\"; done",
        shell_word(device, remote));
    if (!ask_phone(device, script, &names) || !make_folder(device, target))
        return false;
    pulled_file *files = NULL;
    bool is_model = false;
    for (const char *name; (name = strsep(&names, "\n")) && *name;) {
        if (*name == '.' || strchr(name, '/') != strrchr(name, '/'))
            return phone_fail(device, "device", "the phone lists a file outside %s", remote);
        pulled_file *added = keep(device, sizeof *added);
        *added = (pulled_file){.next = files,
                               .remote = format_text(device, "%s/%s", remote, name),
                               .target = format_text(device, "%s/%s", target, name)};
        files = added;
        is_model = is_model || strcmp(name, "config.json") == 0;
        if (!make_folder(device, folder_of(device, added->target)))
            return false;
    }
    return pull_files(device, files, is_model ? target : NULL);
}

/* Beside this program, as in a build tree, or where "make install" puts it. */
static const char *find_binary(phone *device, const char *build) {
    static const char *const places[] = {"", "../lib/ttrain/"};
    char path[PATH_MAX];
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (find_near_program(format_text(device, "%sandroid-%s/ttrain", places[i], build), path))
            return format_text(device, "%s", path);
    return NULL;
}

/* `abis` is the phone's list, best first. Only the best that we support will do, since another
 * would be slower or give other bits. */
static const char *choose_binary(phone *device, const char *abis) {
    static const struct {
        const char *abi, *build, *make;
    } builds[] = {{"arm64-v8a", "arm64", "make android"},
                  {"armeabi-v7a", "armeabi-v7a", "make android ABI=armeabi-v7a"},
                  {"x86_64", "x86_64", "make android ABI=x86_64"}};
    for (char *rest = format_text(device, "%s", abis), *abi; (abi = strsep(&rest, ", "));) {
        for (size_t i = 0; i < sizeof builds / sizeof *builds; i++) {
            if (strcmp(abi, builds[i].abi) != 0)
                continue;
            const char *path = find_binary(device, builds[i].build);
            if (!path)
                phone_fail(device, "device",
                           "there is no ttrain for this phone's %s; run \"%s\", and then \"make "
                           "install\" if this ttrain is an installed one",
                           abi, builds[i].make);
            return path;
        }
    }
    phone_fail(device, "unsupported",
               "this phone's ABI is \"%s\"; ttrain needs arm64-v8a, armeabi-v7a or x86_64", abis);
    return NULL;
}

bool install_binary(phone *device) {
    char *abis;
    if (!ask_phone(
            device,
            "a=$(getprop ro.product.cpu.abilist); print -n ${a:-$(getprop ro.product.cpu.abi)}",
            &abis))
        return false;
    const char *binary = choose_binary(device, abis);
    const char *pushed = binary ? push_input(device, binary) : NULL;
    /* A rename, because a job may be running the old one. */
    return pushed && ask_phone(device,
                               format_text(device,
                                           "b=%s t=inputs/partial.$$\n"
                                           "[ -x ttrain ] && cmp -s $b ttrain && exit\n"
                                           "cp $b $t && chmod 700 $t && mv $t ttrain && exit\n"
                                           "rm -f $t; exit 1",
                                           pushed),
                               NULL);
}
