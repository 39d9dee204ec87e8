/* A chat is rendered once, and the origin of each byte tells where the messages lie. What a
 * template puts around an answer is learnt beforehand, from a few small chats. Nothing assumes that
 * a chat's text starts with that of its first turns, which is false where earlier reasoning is
 * dropped. */
#include "text/chat.h"

#include "base/arena.h"
#include "io/file_limits.h"
#include "text/jinja.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The origins of bytes. What message i says has CHAT_FROM_MESSAGE + i. */
enum { CHAT_FROM_TEMPLATE, CHAT_FROM_OTHER_DATA, CHAT_FROM_MESSAGE };
_Static_assert(CHAT_FROM_MESSAGE + TT_MAX_CHAT_MESSAGES <= UINT16_MAX, "origins have 16 bits");

enum { CHAT_LONGEST_HEADER = 256 };

struct tt_chat_format {
    tt_arena arena;
    const tt_tokenizer *tokenizer;
    const char *name;
    tt_jinja_template *template, *tool_template;
    cJSON *variables;
    int32_t *stops;
    size_t stop_count;

    bool takes_parts;    /* content may be a list of text parts */
    const char *header;  /* comes before every answer */
    const char *opening; /* follows the header in the generation prompt, as "<think>\n" may */
    const char *ending;  /* follows an answer, less its last white space */
    int32_t end_marker;  /* the first special token of that */
};

/* ---- Rendering ---- */

static const char *const chat_reasoning_keys[] = {"reasoning_content", "thinking", "reasoning"};

static bool is_chat_word(const char *word, const char *const *words, size_t count) {
    for (size_t i = 0; word && i < count; i++)
        if (strcmp(word, words[i]) == 0)
            return true;
    return false;
}

bool tt_chat_is_role(const char *role) {
    static const char *const roles[] = {"system", "user", "assistant", "tool"};
    return is_chat_word(role, roles, TT_COUNT(roles));
}

bool tt_chat_is_answer(const cJSON *message) {
    const char *role = cJSON_GetStringValue(tt_json_get(message, "role"));
    return role && strcmp(role, "assistant") == 0;
}

bool tt_chat_is_scored(const cJSON *message) {
    const cJSON *weight = tt_json_get(message, "weight");
    return tt_chat_is_answer(message) &&
           (!weight || cJSON_IsNull(weight) || weight->valuedouble != 0);
}

static cJSON *join_chat_parts(const cJSON *parts) {
    size_t size = 0;
    const cJSON *part;
    cJSON_ArrayForEach (part, parts) {
        const char *text = cJSON_GetStringValue(tt_json_get(part, "text"));
        size += text ? strlen(text) : 0;
    }
    char *joined = calloc(size + 1, 1), *end = joined;
    if (!joined)
        return NULL;
    cJSON_ArrayForEach (part, parts) {
        const char *text = cJSON_GetStringValue(tt_json_get(part, "text"));
        end = stpcpy(end, text ? text : "");
    }
    cJSON *string = cJSON_CreateString(joined);
    free(joined);
    return string;
}

/* As transformers does, this drops null members, and gives reasoning both of its usual names. */
static bool prepare_chat_message(const tt_chat_format *format, cJSON *message, tt_error *error) {
    for (cJSON *member = message->child, *next; member; member = next) {
        next = member->next;
        if (cJSON_IsNull(member))
            cJSON_Delete(cJSON_DetachItemViaPointer(message, member));
    }
    const cJSON *content = tt_json_get(message, "content"), *reasoning = NULL;
    if (cJSON_IsArray(content) && !format->takes_parts &&
        !tt_json_put(message, "content", join_chat_parts(content), error))
        return false;
    for (size_t i = 0; !reasoning && i < TT_COUNT(chat_reasoning_keys); i++)
        reasoning = tt_json_get(message, chat_reasoning_keys[i]);
    for (size_t i = 0; reasoning && i < 2; i++)
        if (!tt_json_get(message, chat_reasoning_keys[i]) &&
            !tt_json_put(message, chat_reasoning_keys[i], cJSON_Duplicate(reasoning, true), error))
            return false;
    return true;
}

static bool fill_chat_context(const tt_chat_format *format, const tt_chat *chat, cJSON *context,
                              tt_error *error) {
    if (!tt_json_put(context, "messages", cJSON_Duplicate(chat->messages, true), error) ||
        !tt_json_put(context, "tools",
                     chat->tools ? cJSON_Duplicate(chat->tools, true) : cJSON_CreateNull(),
                     error) ||
        !tt_json_put(context, "documents", cJSON_CreateNull(), error) ||
        !tt_json_put(context, "add_generation_prompt",
                     cJSON_CreateBool(chat->add_generation_prompt), error))
        return false;
    for (cJSON *message = tt_json_get(context, "messages")->child; message; message = message->next)
        if (!prepare_chat_message(format, message, error))
            return false;
    return true;
}

/* Follows the interpreter through the context. */
typedef struct {
    const cJSON *tools, *next_message, *next_member;
    tt_jinja_origin message_count;
} chat_tracker;

static tt_jinja_origin find_chat_origin(void *user, const cJSON *item, tt_jinja_origin parent) {
    static const char *const said[] = {"content", "tool_calls"};
    chat_tracker *tracker = user;
    if (item == tracker->tools)
        return CHAT_FROM_OTHER_DATA;
    if (item == tracker->next_message) {
        tracker->next_message = item->next;
        tracker->next_member = item->child;
        tracker->message_count++;
        return CHAT_FROM_OTHER_DATA;
    }
    if (item != tracker->next_member)
        return parent;
    tracker->next_member = item->next;
    if (is_chat_word(item->string, said, TT_COUNT(said)) ||
        is_chat_word(item->string, chat_reasoning_keys, TT_COUNT(chat_reasoning_keys)))
        return (tt_jinja_origin)(CHAT_FROM_MESSAGE + tracker->message_count - 1);
    /* Some templates spell a special token with the role: '<|' + role + '|>'. */
    bool is_role = item->string && strcmp(item->string, "role") == 0;
    return is_role && tt_chat_is_role(cJSON_GetStringValue(item)) ? CHAT_FROM_TEMPLATE : parent;
}

static bool render_chat(const tt_chat_format *format, const tt_chat *chat, tt_jinja_output *output,
                        tt_error *error) {
    cJSON *variables = cJSON_Duplicate(format->variables, true);
    if (!variables)
        return tt_fail_memory(error);
    bool ok = fill_chat_context(format, chat, variables, error);
    if (ok) {
        chat_tracker tracker = {.tools = tt_json_get(variables, "tools"),
                                .next_message = tt_json_get(variables, "messages")->child};
        bool for_tools = chat->tools && format->tool_template;
        ok = tt_jinja_render(for_tools ? format->tool_template : format->template,
                             &(tt_jinja_context){variables, find_chat_origin, &tracker}, output,
                             error) ||
             tt_fail_at(error, "%s", format->name);
    }
    cJSON_Delete(variables);
    return ok;
}

static bool tokenize_chat(const tt_chat_format *format, const tt_jinja_output *output,
                          tt_token_list *tokens, tt_error *error) {
    tt_arena arena = {0};
    tt_text_range *plain = NULL;
    size_t count = 0;
    bool ok = true;
    for (size_t at = 0; ok && at < output->size; at++) {
        size_t start = at;
        while (at < output->size && output->origins[at] != CHAT_FROM_TEMPLATE)
            at++;
        if (at == start)
            continue;
        plain = tt_arena_grow(&arena, plain, count, sizeof *plain, error);
        ok = plain != NULL;
        if (ok)
            plain[count++] = (tt_text_range){start, at};
    }
    ok = ok && tt_tokenizer_encode(format->tokenizer, output->text, output->size, plain, count,
                                   tokens, error);
    tt_arena_free(&arena);
    return ok;
}

/* ---- Learning what a template puts around an answer ---- */

static bool is_chat_stop(const tt_chat_format *format, int32_t id) {
    for (size_t i = 0; i < format->stop_count; i++)
        if (format->stops[i] == id)
            return true;
    return id == format->end_marker;
}

/* Renders a message for each letter of `roles`, after a system message if the template insists on
 * one. A `p` is a user's message in parts. `*after` gets the text between the message at `index`
 * and the next one, or "" if the template leaves that message out. */
static bool probe_chat_template(tt_chat_format *format, const char *roles, size_t index,
                                bool add_generation_prompt, const char **after, tt_error *error) {
    static const char letters[] = "suap";
    static const char *const samples[] = {
        "{\"role\": \"system\", \"content\": \"s\"}", "{\"role\": \"user\", \"content\": \"u\"}",
        "{\"role\": \"assistant\", \"content\": \"a\"}",
        "{\"role\": \"user\", \"content\": [{\"type\": \"text\", \"text\": \"u\"}]}"};
    cJSON *messages = cJSON_CreateArray();
    bool ok = messages || tt_fail_memory(error);
    for (const char *role = roles; ok && *role; role++) {
        const char *sample = samples[strchr(letters, *role) - letters];
        cJSON *message = tt_json_parse(sample, strlen(sample), TTRAIN_ERROR_INTERNAL, error);
        ok = message && tt_json_push(messages, message, error);
    }
    tt_jinja_output output = {0};
    tt_chat chat = {.messages = messages, .add_generation_prompt = add_generation_prompt};
    ok = ok && render_chat(format, &chat, &output, error);
    cJSON_Delete(messages);
    if (!ok) {
        const char *longer = error->status == TTRAIN_ERROR_DATA && *roles != 's'
                                 ? tt_arena_print(&format->arena, error, "s%s", roles)
                                 : NULL;
        return longer &&
               probe_chat_template(format, longer, index + 1, add_generation_prompt, after, error);
    }
    size_t start = 0;
    while (start < output.size && output.origins[start] != CHAT_FROM_MESSAGE + index)
        start++;
    size_t end = start += start < output.size;
    while (end < output.size && output.origins[end] <= CHAT_FROM_MESSAGE + index)
        end++;
    *after = tt_arena_print(&format->arena, error, "%.*s", (int)(end - start), output.text + start);
    tt_jinja_output_free(&output);
    return *after != NULL;
}

static size_t measure_shared_start(const char *a, const char *b) {
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

/* The header is what the generation prompt adds, as far as an answer in mid-chat has it too. Where
 * the prompt adds nothing, as after [/INST], it is the text between a question and its answer. */
static bool learn_chat_header(tt_chat_format *format, tt_error *error) {
    const char *prompted, *unprompted, *between;
    if (!probe_chat_template(format, "u", 0, true, &prompted, error) ||
        !probe_chat_template(format, "u", 0, false, &unprompted, error) ||
        !probe_chat_template(format, "uau", 0, true, &between, error))
        return false;
    size_t start = measure_shared_start(unprompted, between);
    size_t end = measure_shared_start(prompted, between);
    format->opening = prompted + end;
    if (strcmp(prompted, unprompted) == 0 && between[end + strspn(between + end, " \n")]) {
        end = strlen(between);
        format->opening = "";
    }
    size_t length = TT_MIN(start < end ? end - start : end, CHAT_LONGEST_HEADER);
    format->header =
        tt_arena_print(&format->arena, error, "%.*s", (int)length, between + end - length);
    if (!format->header)
        return false;

    const char *after_parts = "";
    format->takes_parts = true;
    if (!probe_chat_template(format, "p", 0, true, &after_parts, error) &&
        error->status == TTRAIN_ERROR_MEMORY)
        return false;
    format->takes_parts = *prompted && strcmp(after_parts, prompted) == 0;
    return true;
}

static bool learn_chat_ending(tt_chat_format *format, tt_error *error) {
    const char *after;
    if (!probe_chat_template(format, "ua", 1, false, &after, error))
        return false;
    size_t length = strlen(after);
    while (length > 0 && isspace((unsigned char)after[length - 1]))
        length--;
    format->ending = tt_arena_print(&format->arena, error, "%.*s", (int)length, after);
    tt_token_list tokens = {0};
    bool ok = format->ending &&
              tt_tokenizer_encode(format->tokenizer, after, length, NULL, 0, &tokens, error);
    int32_t unknown = tt_tokenizer_describe(format->tokenizer)->unknown;
    for (size_t i = 0; ok && format->end_marker < 0 && i < tokens.count; i++) {
        int32_t id = tokens.ids[i];
        if (is_chat_stop(format, id) ||
            (id != unknown && tt_tokenizer_token(format->tokenizer, id).is_special))
            format->end_marker = id;
    }
    tt_token_list_free(&tokens);
    return ok;
}

static bool parse_chat_template(const tt_chat_format *format, const char *source,
                                tt_jinja_template **template, tt_error *error) {
    *template = tt_jinja_parse(source, strlen(source), error);
    return *template || tt_fail_at(error, "%s", format->name);
}

static bool fill_chat_format(tt_chat_format *format, const tt_chat_settings *settings,
                             tt_error *error) {
    format->name = tt_arena_print(&format->arena, error, "%s", settings->name);
    format->stops = tt_arena_allocate(&format->arena, settings->stop_count, sizeof(int32_t), error);
    if (!format->name || !format->stops)
        return false;
    for (; format->stop_count < settings->stop_count; format->stop_count++)
        format->stops[format->stop_count] = settings->stops[format->stop_count];
    format->variables =
        settings->variables ? cJSON_Duplicate(settings->variables, true) : cJSON_CreateObject();
    return (format->variables || tt_fail_memory(error)) &&
           parse_chat_template(format, settings->template, &format->template, error) &&
           (!settings->tool_template ||
            parse_chat_template(format, settings->tool_template, &format->tool_template, error)) &&
           learn_chat_header(format, error) && learn_chat_ending(format, error);
}

tt_chat_format *tt_chat_format_new(const tt_chat_settings *settings, tt_error *error) {
    tt_chat_format *format = malloc(sizeof *format);
    if (!format) {
        (void)tt_fail_memory(error);
        return NULL;
    }
    *format = (tt_chat_format){.tokenizer = settings->tokenizer, .end_marker = -1};
    if (fill_chat_format(format, settings, error))
        return format;
    tt_chat_format_free(format);
    return NULL;
}

void tt_chat_format_free(tt_chat_format *format) {
    if (!format)
        return;
    tt_jinja_free(format->template);
    tt_jinja_free(format->tool_template);
    cJSON_Delete(format->variables);
    tt_arena_free(&format->arena);
    free(format);
}

int32_t tt_chat_end_marker(const tt_chat_format *format) {
    return format->end_marker;
}

/* ---- Scoring ---- */

typedef struct {
    const tt_chat_format *format;
    const tt_jinja_output *output;
    const tt_token_list *tokens;
    tt_text_range *said; /* [messages]: from its first byte to its last; zeroed if it has none */
    size_t passed;       /* the bytes that earlier turns account for */
} chat_scorer;

/* The length of the header if the template wrote one at this byte, and otherwise 0. */
static size_t match_chat_header(const chat_scorer *scorer, size_t at) {
    const char *text = scorer->output->text + at, *header = scorer->format->header;
    size_t length = measure_shared_start(header, text);
    return !header[length] && scorer->output->origins[at] == CHAT_FROM_TEMPLATE ? length : 0;
}

/* An answer starts after the last header before its text. One with no text starts after the next
 * header. SIZE_MAX if the template has left it out. */
static size_t find_answer_start(chat_scorer *scorer, tt_text_range said) {
    const tt_jinja_output *output = scorer->output;
    for (size_t at = said.start; at > 0 && output->origins[at - 1] < CHAT_FROM_MESSAGE; at--) {
        size_t length = match_chat_header(scorer, at - 1);
        if (length > 0)
            return TT_MIN(at - 1 + length, said.start);
    }
    if (said.end > 0)
        return said.start;
    for (size_t *at = &scorer->passed;
         *at < output->size && output->origins[*at] < CHAT_FROM_MESSAGE; ++*at) {
        size_t length = match_chat_header(scorer, *at);
        if (length > 0)
            return *at += length;
    }
    return SIZE_MAX;
}

/* What follows an answer's text, up to the next message or through the next header. */
static tt_text_range find_answer_tail(const chat_scorer *scorer, size_t start, size_t index) {
    const tt_jinja_output *output = scorer->output;
    tt_text_range tail = {start, start};
    for (size_t header = 0; tail.end < output->size && header == 0;) {
        if (output->origins[tail.end] == CHAT_FROM_MESSAGE + index)
            tail.start = tail.end + 1;
        else if (output->origins[tail.end] >= CHAT_FROM_MESSAGE)
            break;
        else if (tail.end >= scorer->said[index].end)
            header = match_chat_header(scorer, tail.end);
        tail.end += TT_MAX(header, 1);
    }
    return tail;
}

static size_t count_tokens_before(const tt_token_list *tokens, size_t offset) {
    size_t low = 0;
    for (size_t high = tokens->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (tokens->offsets[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The number of tokens up to and with an answer's end marker. That is a stop token if there is one,
 * since a tool call may close with a special token of its own. */
static size_t find_answer_end(const chat_scorer *scorer, tt_text_range tail) {
    const tt_chat_format *format = scorer->format;
    const tt_token_list *tokens = scorer->tokens;
    size_t first = count_tokens_before(tokens, tail.start),
           end = count_tokens_before(tokens, tail.end);
    if (format->end_marker < 0) {
        const char *text = scorer->output->text;
        size_t length = strlen(format->ending);
        const char *ending =
            memmem(text + tail.start, tail.end - tail.start, format->ending, length);
        return ending ? count_tokens_before(tokens, (size_t)(ending - text) + length) : first;
    }
    for (size_t i = first; i < end; i++)
        if (is_chat_stop(format, tokens->ids[i]))
            return i + 1;
    for (size_t i = first; i < end; i++)
        if (tt_tokenizer_token(format->tokenizer, tokens->ids[i]).is_special)
            return i + 1;
    return first;
}

/* The tokens of the answer at `index`. A token that spans the header and the answer is among them.
 */
static tt_text_range find_answer_tokens(chat_scorer *scorer, size_t index) {
    const tt_token_list *tokens = scorer->tokens;
    tt_text_range said = scorer->said[index];
    size_t start = find_answer_start(scorer, said), opening = strlen(scorer->format->opening);
    if (start == SIZE_MAX)
        return (tt_text_range){0};
    if (strncmp(scorer->output->text + start, scorer->format->opening, opening) == 0 &&
        (said.end == 0 || start + opening <= said.start))
        start += opening;
    size_t first = count_tokens_before(tokens, start);
    size_t end = find_answer_end(scorer, find_answer_tail(scorer, start, index));
    size_t next = first < tokens->count ? tokens->offsets[first] : scorer->output->size;
    if (first > 0 && next > start &&
        !tt_tokenizer_token(scorer->format->tokenizer, tokens->ids[first - 1]).is_special)
        first--;
    return (tt_text_range){first, end};
}

static bool holds_chat_words(const cJSON *content) {
    for (const cJSON *part = cJSON_IsArray(content) ? content->child : NULL; part;
         part = part->next)
        if (holds_chat_words(tt_json_get(part, "text")))
            return true;
    return cJSON_IsString(content) && !tt_jinja_is_blank(content->valuestring);
}

/* Where the message has text too, the name of its first call tells. */
static bool shows_tool_calls(const chat_scorer *scorer, tt_text_range said, const cJSON *message) {
    const cJSON *call = tt_json_get(message, "tool_calls")->child;
    const cJSON *function = tt_json_get(call, "function");
    const char *name = cJSON_GetStringValue(tt_json_get(function ? function : call, "name"));
    if (!name || !holds_chat_words(tt_json_get(message, "content")))
        return said.end > 0;
    return memmem(scorer->output->text + said.start, said.end - said.start, name, strlen(name));
}

/* A template drops, without a word, the roles and the tool calls that it does not know. It may
 * rewrite an answer's text as it likes. */
static bool check_message_shown(const chat_scorer *scorer, const cJSON *message, size_t index,
                                tt_error *error) {
    tt_text_range said = scorer->said[index];
    const cJSON *calls = tt_json_get(message, "tool_calls");
    if (!tt_chat_is_answer(message))
        return said.end > 0 || !holds_chat_words(tt_json_get(message, "content")) ||
               tt_fail(error, TTRAIN_ERROR_DATA,
                       "messages[%zu], whose role is %s, would be lost: %s leaves it out", index,
                       tt_json_describe(tt_json_get(message, "role")).text, scorer->format->name);
    return !cJSON_IsArray(calls) || !calls->child || shows_tool_calls(scorer, said, message) ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   "messages[%zu] calls a tool, and %s leaves tool calls out", index,
                   scorer->format->name);
}

static bool score_chat_answers(chat_scorer *scorer, const tt_chat *chat, bool *scored,
                               tt_error *error) {
    const tt_jinja_output *output = scorer->output;
    for (size_t at = 0; at < output->size; at++) {
        if (output->origins[at] >= CHAT_FROM_MESSAGE) {
            tt_text_range *said = &scorer->said[output->origins[at] - CHAT_FROM_MESSAGE];
            *said = (tt_text_range){said->end ? said->start : at, at + 1};
        }
    }
    size_t index = 0, wanted = 0, found = 0;
    for (const cJSON *message = chat->messages->child; message; message = message->next, index++) {
        if (!check_message_shown(scorer, message, index, error))
            return false;
        tt_text_range answer = {0};
        if (tt_chat_is_answer(message))
            answer = find_answer_tokens(scorer, index);
        scorer->passed = TT_MAX(scorer->passed, scorer->said[index].end);
        if (index < chat->first_scored || !tt_chat_is_scored(message))
            continue;
        wanted++;
        for (size_t i = answer.start; i < answer.end; i++, found++)
            scored[i] = true;
    }
    return found > 0 || wanted == 0 || chat->add_generation_prompt ||
           tt_fail(error, TTRAIN_ERROR_DATA, "nothing to score: %s leaves the answers out",
                   scorer->format->name);
}

bool tt_chat_encode(const tt_chat_format *format, const tt_chat *chat, tt_chat_tokens *tokens,
                    tt_error *error) {
    *tokens = (tt_chat_tokens){0};
    size_t count = (size_t)cJSON_GetArraySize(chat->messages);
    if (count == 0 || count > TT_MAX_CHAT_MESSAGES)
        return tt_fail(error, TTRAIN_ERROR_DATA, "a chat must have from 1 to %d messages, not %zu",
                       TT_MAX_CHAT_MESSAGES, count);
    tt_jinja_output output;
    if (!render_chat(format, chat, &output, error))
        return false;
    tt_token_list list = {.keeps_offsets = true};
    chat_scorer scorer = {format, &output, &list, NULL, 0};
    bool ok = tokenize_chat(format, &output, &list, error);
    if (ok) {
        scorer.said = calloc(count, sizeof *scorer.said);
        tokens->scored = calloc(list.count + 1, sizeof *tokens->scored);
        ok = scorer.said && tokens->scored
                 ? score_chat_answers(&scorer, chat, tokens->scored, error)
                 : tt_fail_memory(error);
    }
    *tokens = (tt_chat_tokens){output.text, list.count, list.ids, tokens->scored};
    output.text = NULL;
    list.ids = NULL;
    free(scorer.said);
    tt_token_list_free(&list);
    tt_jinja_output_free(&output);
    if (!ok)
        tt_chat_tokens_free(tokens);
    return ok;
}

void tt_chat_tokens_free(tt_chat_tokens *tokens) {
    free(tokens->text);
    free(tokens->ids);
    free(tokens->scored);
    *tokens = (tt_chat_tokens){0};
}
