#include "text/conversation.h"

#include "format/ascii.h"
#include "io/file_limits.h"
#include "text/jinja.h"

#include <stdlib.h>
#include <string.h>

/* A table that was saved as JSON has null where a row lacks a column. */
static const cJSON *get_record_member(const cJSON *object, const char *key) {
    const cJSON *member = tt_json_get(object, key);
    return cJSON_IsNull(member) ? NULL : member;
}

static bool fail_record_member(const char *key, const char *wanted, const cJSON *found,
                               tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_DATA, "%s: expected %s, found %s", key, wanted,
                   tt_json_describe(found).text);
}

/* "" if the key is absent. */
static bool get_record_string(const cJSON *object, const char *key, const char **text,
                              tt_error *error) {
    const cJSON *member = get_record_member(object, key);
    *text = member ? cJSON_GetStringValue(member) : "";
    return *text || fail_record_member(key, "a string", member, error);
}

/* Tools and their calls may be stored as a string of JSON. */
static cJSON *parse_record_string(const char *text, tt_error *error) {
    size_t size = strlen(text);
    cJSON *json = tt_json_parse_within(text, size, TT_MAX_JSON_VALUES, TTRAIN_ERROR_DATA, error);
    if (!json || tt_jinja_keep_spelling(json, text, size, error))
        return json;
    cJSON_Delete(json);
    return NULL;
}

/* ---- Messages ---- */

/* Returns the message, which the list owns. */
static cJSON *add_record_message(cJSON *messages, const char *role, const char *content,
                                 tt_error *error) {
    cJSON *message = cJSON_CreateObject();
    bool ok = tt_json_push(messages, message, error) &&
              tt_json_put(message, "role", cJSON_CreateString(role), error) &&
              tt_json_put(message, "content", cJSON_CreateString(content), error);
    return ok ? message : NULL;
}

static bool check_message_content(const cJSON *content, tt_error *error) {
    if (!content || !cJSON_IsArray(content))
        return cJSON_IsString(content) ||
               fail_record_member("content", "a string or a list of text parts", content, error);
    size_t index = 0;
    for (const cJSON *part = content->child; part; part = part->next, index++) {
        const cJSON *type = tt_json_get(part, "type"), *text = tt_json_get(part, "text");
        if (!cJSON_IsString(type) || strcmp(type->valuestring, "text") != 0)
            return fail_record_member("type", "\"text\"", type, error) ||
                   tt_fail_at(error, "content[%zu]", index);
        if (!cJSON_IsString(text))
            return fail_record_member("text", "a string", text, error) ||
                   tt_fail_at(error, "content[%zu]", index);
    }
    return true;
}

static bool copy_record_message(cJSON *messages, const cJSON *message, tt_error *error) {
    const cJSON *role = get_record_member(message, "role");
    const cJSON *content = get_record_member(message, "content");
    const cJSON *calls = get_record_member(message, "tool_calls");
    if (!tt_chat_is_role(cJSON_GetStringValue(role)))
        return fail_record_member("role", "system, user, assistant or tool", role, error);
    if (calls && !cJSON_IsArray(calls))
        return fail_record_member("tool_calls", "a list", calls, error);
    bool only_calls = !content && calls && calls->child;
    return (only_calls || check_message_content(content, error)) &&
           tt_json_push(messages, cJSON_Duplicate(message, true), error);
}

/* The value of ShareGPT's function_call is a name and arguments in JSON, or a list of those. */
static bool add_sharegpt_calls(cJSON *message, const char *value, tt_error *error) {
    cJSON *calls = cJSON_CreateArray();
    if (!tt_json_put(message, "tool_calls", calls, error))
        return false;
    cJSON *parsed = parse_record_string(value, error);
    bool ok = parsed != NULL;
    for (const cJSON *function = cJSON_IsArray(parsed) ? parsed->child : parsed; ok && function;
         function = function->next) {
        const cJSON *name = tt_json_get(function, "name");
        cJSON *call = cJSON_CreateObject();
        ok = tt_json_push(calls, call, error) &&
             (cJSON_IsString(name) || fail_record_member("name", "a string", name, error)) &&
             tt_json_put(call, "type", cJSON_CreateString("function"), error) &&
             tt_json_put(call, "function", cJSON_Duplicate(function, true), error);
    }
    cJSON_Delete(parsed);
    return ok || tt_fail_at(error, "value");
}

static bool convert_sharegpt_message(cJSON *messages, const cJSON *item, tt_error *error) {
    static const char *const speakers[][2] = {{"human", "user"},
                                              {"gpt", "assistant"},
                                              {"chatgpt", "assistant"},
                                              {"function_call", "assistant"},
                                              {"observation", "tool"}};
    const cJSON *from = tt_json_get(item, "from"), *value = tt_json_get(item, "value");
    const char *speaker = cJSON_IsString(from) ? from->valuestring : "", *role = speaker;
    for (size_t i = 0; i < TT_COUNT(speakers); i++)
        if (strcmp(speaker, speakers[i][0]) == 0)
            role = speakers[i][1];
    if (!tt_chat_is_role(role))
        return fail_record_member("from", "system, human, gpt, function_call or observation", from,
                                  error);
    if (!cJSON_IsString(value))
        return fail_record_member("value", "a string", value, error);
    bool is_call = strcmp(speaker, "function_call") == 0;
    cJSON *message = add_record_message(messages, role, is_call ? "" : value->valuestring, error);
    return message && (!is_call || add_sharegpt_calls(message, value->valuestring, error));
}

static bool leave_message_unscored(cJSON *message, tt_error *error) {
    cJSON_DeleteItemFromObjectCaseSensitive(message, "weight");
    return tt_json_put(message, "weight", cJSON_CreateNumber(0), error);
}

/* Trainers have many names for whether a message is learnt. Only "weight" is known further on. */
static bool follow_message_flags(const cJSON *item, cJSON *message, tt_error *error) {
    const char *on = NULL, *off = NULL;
    for (const cJSON *flag = item->child; flag; flag = flag->next) {
        const char *key = flag->string;
        if (cJSON_IsNull(flag))
            continue;
        if (tt_is_listed(key, "train_detail|training_detail"))
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "%s: an answer is scored whole or not at all; remove this key", key);
        if (!tt_is_listed(key,
                          "weight|train|training|trainable|loss|loss_mask|step_loss_mask|masked"))
            continue;
        bool is_number = cJSON_IsNumber(flag) || cJSON_IsRaw(flag);
        if (is_number ? flag->valuedouble != 0 && flag->valuedouble != 1 : !cJSON_IsBool(flag))
            return fail_record_member(key, "0 or 1, or true or false", flag, error);
        bool is_set = is_number ? flag->valuedouble == 1 : cJSON_IsTrue(flag);
        if (is_set == tt_is_listed(key, "masked"))
            off = key;
        else if (tt_chat_is_answer(message))
            on = key;
        else if (!tt_is_listed(key, "weight|step_loss_mask")) /* which are only about answers */
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "%s: only the assistant's messages can be scored; remove this key", key);
    }
    if (on && off)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "\"%s\" and \"%s\" disagree on whether to score it", on, off);
    if (on)
        cJSON_DeleteItemFromObjectCaseSensitive(message, "weight");
    return !off || leave_message_unscored(message, error);
}

static bool read_record_message(cJSON *messages, const cJSON *item, tt_error *error) {
    if (!cJSON_IsObject(item))
        return tt_fail(error, TTRAIN_ERROR_DATA, "expected a role and content, found %s",
                       tt_json_describe(item).text);
    bool added = get_record_member(item, "from") && !get_record_member(item, "role")
                     ? convert_sharegpt_message(messages, item, error)
                     : copy_record_message(messages, item, error);
    return added && follow_message_flags(item, messages->child->prev, error); /* the last one */
}

/* `member` is a list of messages or, if a `role` is given, may be a string that it says. */
static bool read_record_messages(cJSON *messages, const cJSON *member, const char *role,
                                 tt_error *error) {
    if (role && cJSON_IsString(member))
        return add_record_message(messages, role, member->valuestring, error) != NULL;
    if (!cJSON_IsArray(member))
        return fail_record_member(member->string,
                                  role ? "a string or a list of messages" : "a list of messages",
                                  member, error);
    size_t index = 0;
    for (const cJSON *item = member->child; item; item = item->next, index++)
        if (!read_record_message(messages, item, error))
            return tt_fail_at(error, "%s[%zu]", member->string, index);
    return true;
}

/* ---- Layouts ---- */

typedef struct {
    const cJSON *record;
    const cJSON *first, *second; /* the members that the layout needs */
    bool has_template;
    const char *system;
    cJSON *messages; /* so far; it starts with the system's, if there is one */
    tt_conversation *conversation;
} record_reader;

/* Joins those that are not empty with blank lines, and adds `end`. The conversation owns it. */
static const char *join_record_texts(const record_reader *reader, const char *a, const char *b,
                                     const char *end, tt_error *error) {
    char *text = malloc(strlen(a) + strlen(b) + strlen(end) + sizeof "\n\n");
    if (text)
        stpcpy(stpcpy(stpcpy(stpcpy(text, a), *a && *b ? "\n\n" : ""), b), end);
    cJSON *string = text ? cJSON_CreateString(text) : NULL;
    free(text);
    return tt_json_push(reader->conversation->storage, string, error) ? cJSON_GetStringValue(string)
                                                                      : NULL;
}

/* For a model with no template. */
static bool keep_record_completion(const record_reader *reader, const char *prompt, const char *end,
                                   tt_error *error) {
    tt_conversation *conversation = reader->conversation;
    conversation->kind = TT_CONVERSATION_COMPLETION;
    conversation->prompt = join_record_texts(reader, reader->system, prompt, end, error);
    conversation->text = join_record_texts(reader, reader->second->valuestring, "", "", error);
    return conversation->prompt && conversation->text;
}

static bool read_chat_layout(const record_reader *reader, tt_error *error) {
    return read_record_messages(reader->messages, reader->first, NULL, error);
}

static bool read_completion_layout(const record_reader *reader, tt_error *error) {
    if (!reader->has_template && cJSON_IsString(reader->first) && cJSON_IsString(reader->second))
        return keep_record_completion(reader, reader->first->valuestring, "", error);
    if (!read_record_messages(reader->messages, reader->first, "user", error))
        return false;
    reader->conversation->chat.first_scored = (size_t)cJSON_GetArraySize(reader->messages);
    return read_record_messages(reader->messages, reader->second, "assistant", error);
}

/* Earlier questions and answers, in pairs. */
static bool read_alpaca_history(cJSON *messages, const cJSON *history, tt_error *error) {
    if (!cJSON_IsArray(history))
        return fail_record_member("history", "a list", history, error);
    for (const cJSON *pair = history->child; pair; pair = pair->next) {
        const char *question = cJSON_GetStringValue(cJSON_GetArrayItem(pair, 0));
        const char *answer = cJSON_GetStringValue(cJSON_GetArrayItem(pair, 1));
        if (!question || !answer || !cJSON_IsArray(pair) || cJSON_GetArraySize(pair) != 2)
            return fail_record_member("history", "pairs of strings", pair, error);
        if (!add_record_message(messages, "user", question, error) ||
            !add_record_message(messages, "assistant", answer, error))
            return false;
    }
    return true;
}

static bool read_alpaca_layout(const record_reader *reader, tt_error *error) {
    const char *instruction, *input, *context, *output;
    const cJSON *history = get_record_member(reader->record, "history");
    if (!get_record_string(reader->record, "instruction", &instruction, error) ||
        !get_record_string(reader->record, "input", &input, error) ||
        !get_record_string(reader->record, "context", &context, error) ||
        !get_record_string(reader->record, reader->second->string, &output, error) ||
        (history && !read_alpaca_history(reader->messages, history, error)))
        return false;
    const char *question = join_record_texts(reader, instruction, input, "", error);
    question = question ? join_record_texts(reader, question, context, "", error) : NULL;
    if (question && !reader->has_template && !(history && history->child))
        return keep_record_completion(reader, question, "\n\n", error);
    return question && add_record_message(reader->messages, "user", question, error) &&
           add_record_message(reader->messages, "assistant", output, error);
}

static const struct record_layout {
    const char *first, *second;
    bool (*read)(const record_reader *reader, tt_error *error);
} record_layouts[] = {{"messages", "messages", read_chat_layout},
                      {"conversations", "conversations", read_chat_layout},
                      {"conversation", "conversation", read_chat_layout},
                      {"prompt", "completion", read_completion_layout},
                      {"instruction", "output", read_alpaca_layout},
                      {"instruction", "response", read_alpaca_layout}};

static bool fail_ambiguous_record(const char *one, const char *other, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   "has both \"%s\" and \"%s\"; keep only the one to train on", one, other);
}

/* For a record in no layout. Of several texts, the first two are a question and its answer, unless
 * their names say otherwise. */
static bool advise_record_keys(const cJSON *record, tt_error *error) {
    const char *question = NULL, *answer = NULL, *others[2] = {NULL, NULL};
    for (const cJSON *member = record->child; member; member = member->next) {
        const char *key = member->string;
        if (!cJSON_IsString(member) || tt_is_listed(key, "id|system"))
            continue;
        if (!question && tt_is_listed(key, "question|query|prompt|instruction|input|problem|q"))
            question = key;
        else if (!answer && tt_is_listed(key, "answer|response|completion|output|solution|a"))
            answer = key;
        else if (!others[1])
            others[others[0] != NULL] = key;
    }
    answer = answer ? answer : others[!question];
    question = question ? question : others[0];
    if (question && answer)
        tt_error_append(error, "; to learn one from the other, give %s %.60s %s %.60s",
                        tt_setting_name("data.text"), question, tt_setting_name("data.target"),
                        answer);
    return false;
}

/* `*layout` stays NULL for a record of plain text. A key that lacks its partner is ignored only
 * beside a whole layout, since chats often repeat their first message as "prompt". */
static bool choose_record_layout(const cJSON *record, const struct record_layout **layout,
                                 tt_error *error) {
    const char *present = NULL, *missing = NULL;
    for (size_t i = 0; i < TT_COUNT(record_layouts); i++) {
        const struct record_layout *next = &record_layouts[i];
        bool has_first = get_record_member(record, next->first) != NULL;
        if (has_first != (get_record_member(record, next->second) != NULL)) {
            if (missing)
                continue;
            present = has_first ? next->first : next->second;
            missing = has_first ? next->second : next->first;
        } else if (has_first && *layout) {
            return strcmp((*layout)->first, next->first) == 0
                       ? fail_ambiguous_record((*layout)->second, next->second, error)
                       : fail_ambiguous_record((*layout)->first, next->first, error);
        } else if (has_first) {
            *layout = next;
        }
    }
    if (!*layout && missing) {
        tt_error_set(error, TTRAIN_ERROR_DATA, "has \"%s\" but no \"%s\"", present, missing);
        return advise_record_keys(record, error);
    }
    if (*layout || get_record_member(record, "text"))
        return true;
    tt_error_set(error, TTRAIN_ERROR_DATA,
                 "expected the key \"messages\", \"conversations\" or \"text\", or \"prompt\" and "
                 "\"completion\", or \"instruction\" and \"output\"; found ");
    for (const cJSON *member = record->child; member; member = member->next)
        tt_error_append(error, "\"%s\"%s", member->string, member->next ? ", " : "");
    tt_error_append(error, "%s", record->child ? "" : "none");
    return advise_record_keys(record, error);
}

static bool read_record_tools(const record_reader *reader, tt_error *error) {
    const cJSON *member = get_record_member(reader->record, "tools");
    const char *text = cJSON_GetStringValue(member);
    if (!member || (text && !*text))
        return true;
    cJSON *tools = text ? parse_record_string(text, error) : cJSON_Duplicate(member, true);
    if (text && !tools)
        return tt_fail_at(error, "tools");
    if (!tt_json_push(reader->conversation->storage, tools, error))
        return false;
    reader->conversation->chat.tools = tools;
    if (!cJSON_IsArray(tools))
        return fail_record_member("tools", "a list", tools, error);
    for (const cJSON *tool = tools->child; tool; tool = tool->next)
        if (!cJSON_IsObject(tool))
            return fail_record_member("tools", "an object for each", tool, error);
    return true;
}

/* `*answer` gets the text of the last answer that is scored. */
static bool finish_record_chat(const record_reader *reader, const char **answer, tt_error *error) {
    const tt_chat *chat = &reader->conversation->chat;
    size_t index = 0;
    for (const cJSON *message = chat->messages->child; message; message = message->next, index++) {
        const char *content = cJSON_GetStringValue(tt_json_get(message, "content"));
        const char *role = tt_json_get(message, "role")->valuestring;
        if (index == 1 && *reader->system && strcmp(role, "system") == 0)
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "has both a \"system\" key and a system message");
        if (index >= chat->first_scored && tt_chat_is_scored(message))
            *answer = content ? content : "";
    }
    if (!*answer)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: nothing to score: there is no assistant's message to learn from",
                       reader->second->string);
    return read_record_tools(reader, error);
}

static void list_layout_keys(const struct record_layout *layout, tt_conversation *conversation) {
    const char **key = conversation->keys;
    *key++ = layout->first;
    *key++ = layout->second;
    *key++ = "system";
    if (conversation->kind == TT_CONVERSATION_CHAT)
        *key++ = "tools";
    if (layout->read == read_alpaca_layout) {
        *key++ = "input";
        *key++ = "context";
        *key = "history";
    }
}

static bool read_conversation(record_reader *reader, tt_error *error) {
    const cJSON *record = reader->record;
    tt_conversation *conversation = reader->conversation;
    const struct record_layout *layout = NULL;
    const char *text;
    if (!choose_record_layout(record, &layout, error) ||
        !get_record_string(record, "text", &text, error))
        return false;
    if (!layout) {
        conversation->kind = TT_CONVERSATION_TEXT;
        conversation->keys[0] = "text";
        conversation->text = join_record_texts(reader, text, "", "", error);
        return conversation->text != NULL;
    }
    reader->first = tt_json_get(record, layout->first);
    reader->second = tt_json_get(record, layout->second);
    conversation->chat.messages = reader->messages = cJSON_CreateArray();
    if (!tt_json_push(conversation->storage, reader->messages, error) ||
        !get_record_string(record, "system", &reader->system, error) ||
        (*reader->system &&
         !add_record_message(reader->messages, "system", reader->system, error)) ||
        !layout->read(reader, error))
        return false;
    list_layout_keys(layout, conversation);
    const char *answer = conversation->kind == TT_CONVERSATION_CHAT ? NULL : conversation->text;
    if (!answer && !finish_record_chat(reader, &answer, error))
        return false;
    /* Alpaca's own file has a "text" that only repeats the rest. */
    return !*text || strstr(text, answer) || fail_ambiguous_record(layout->first, "text", error);
}

bool tt_conversation_read(const cJSON *record, bool has_template, tt_conversation *conversation,
                          tt_error *error) {
    *conversation = (tt_conversation){.prompt = "", .text = ""};
    if (!cJSON_IsObject(record))
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "expected an object such as {\"messages\": [...]}, found %s",
                       tt_json_describe(record).text);
    conversation->storage = cJSON_CreateArray();
    record_reader reader = {
        .record = record, .has_template = has_template, .conversation = conversation};
    if (conversation->storage ? read_conversation(&reader, error) : tt_fail_memory(error))
        return true;
    tt_conversation_free(conversation);
    return false;
}

void tt_conversation_free(tt_conversation *conversation) {
    cJSON_Delete(conversation->storage);
    *conversation = (tt_conversation){0};
}

bool tt_conversation_leaves_out(const tt_conversation *conversation, const cJSON *member) {
    for (const char *const *key = conversation->keys; *key; key++)
        if (strcmp(*key, member->string) == 0)
            return false;
    return cJSON_IsString(member) ? *member->valuestring != '\0' : !cJSON_IsNull(member);
}

/* ---- Empty answers ---- */

static bool holds_answer_text(const cJSON *content) {
    for (const cJSON *part = cJSON_IsArray(content) ? content->child : NULL; part;
         part = part->next)
        if (holds_answer_text(tt_json_get(part, "text")))
            return true;
    return cJSON_IsString(content) && !tt_jinja_is_blank(content->valuestring);
}

static bool is_empty_answer(const cJSON *message) {
    for (const cJSON *member = message->child; member; member = member->next)
        if (tt_is_listed(member->string, "content|reasoning|reasoning_content|thinking")
                ? holds_answer_text(member)
                : tt_is_listed(member->string, "tool_calls|function_call") && member->child)
            return false;
    return true;
}

bool tt_conversation_skip_empty_answers(tt_conversation *conversation, tt_answer_count *count,
                                        tt_error *error) {
    *count = (tt_answer_count){0};
    if (conversation->kind != TT_CONVERSATION_CHAT) {
        count->empty = tt_jinja_is_blank(conversation->text);
        count->filled = !count->empty;
        return true;
    }
    const tt_chat *chat = &conversation->chat;
    size_t index = 0;
    for (cJSON *message = chat->messages->child; message; message = message->next, index++) {
        if (index < chat->first_scored || !tt_chat_is_scored(message))
            continue;
        bool is_empty = is_empty_answer(message);
        count->empty += is_empty;
        count->filled += !is_empty;
        if (is_empty && !leave_message_unscored(message, error))
            return false;
    }
    return true;
}
