/* Answers a chat: makes a prompt of as many of its turns as fit, and keeps the keys and values for
 * the next answer. */
#include "infer/generate.h"

#include "io/encoding.h"

#include <string.h>

typedef struct {
    tt_generation_job job;
    const tt_chat_format *format;
    const ttrain_message *messages;
    size_t count;
    size_t opening; /* the system messages at the start, which always stay */
    size_t *turns;  /* where the rest may start: after those, or at a later message of the user */
    size_t turn_count, first_turn;
    tt_chat_tokens prompt; /* from the first turn on */
} chat_answer;

static bool check_chat_text(const char *text, size_t index, const char *field, tt_error *error) {
    if (!text)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "message %zu has no %s", index + 1, field);
    tt_bytes bytes = {(const uint8_t *)text, strlen(text)};
    size_t valid = tt_measure_utf8(bytes, NULL);
    return valid == bytes.size ||
           tt_fail(error, TTRAIN_ERROR_DATA, "message %zu: byte %zu of its %s is not UTF-8",
                   index + 1, valid + 1, field);
}

static bool find_chat_turns(chat_answer *chat, tt_error *error) {
    chat->turns = tt_arena_allocate(&chat->job.scratch, chat->count + 1, sizeof(size_t), error);
    if (!chat->turns)
        return false;
    chat->turn_count = 1;
    for (size_t i = 0; i < chat->count; i++) {
        const ttrain_message *message = &chat->messages[i];
        if (!check_chat_text(message->role, i, "role", error) ||
            !check_chat_text(message->content, i, "content", error))
            return false;
        if (i == chat->opening && strcmp(message->role, "system") == 0)
            chat->turns[0] = ++chat->opening;
        else if (i > chat->opening && strcmp(message->role, "user") == 0)
            chat->turns[chat->turn_count++] = i;
    }
    return true;
}

static bool push_chat_message(cJSON *list, const ttrain_message *message, tt_error *error) {
    cJSON *object = cJSON_CreateObject();
    return tt_json_push(list, object, error) &&
           tt_json_put(object, "role", cJSON_CreateString(message->role), error) &&
           tt_json_put(object, "content", cJSON_CreateString(message->content), error);
}

static bool encode_from_turn(chat_answer *chat, size_t turn, tt_error *error) {
    tt_chat_tokens_free(&chat->prompt);
    chat->prompt = (tt_chat_tokens){0};
    chat->first_turn = turn;
    cJSON *list = cJSON_CreateArray();
    bool done = list || tt_fail_memory(error);
    for (size_t i = 0; done && i < chat->count; i++)
        if (i < chat->opening || i >= chat->turns[turn])
            done = push_chat_message(list, &chat->messages[i], error);
    tt_chat whole = {.messages = list, .first_scored = chat->count, .add_generation_prompt = true};
    tt_chat_tokens tokens;
    done = done && tt_chat_encode(chat->format, &whole, &tokens, error);
    if (done)
        chat->prompt = tokens;
    cJSON_Delete(list);
    return done;
}

static bool has_turns_to_drop(const chat_answer *chat) {
    return chat->first_turn + 1 < chat->turn_count;
}

/* Drops at least one turn, and the fewest that leave at most `most` tokens. The last always stays.
 */
static bool drop_oldest_turns(chat_answer *chat, size_t most, tt_error *error) {
    size_t low = chat->first_turn + 1, high = chat->turn_count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (!encode_from_turn(chat, middle, error))
            return false;
        if (chat->prompt.count <= most)
            high = middle;
        else
            low = middle + 1;
    }
    return chat->first_turn == low || encode_from_turn(chat, low, error);
}

static bool reserve_for_answer(chat_answer *chat, tt_error *error) {
    tt_generation_job *job = &chat->job;
    job->ids = NULL;
    job->count = 0;
    if (!chat->prompt.count)
        return tt_fail(error, TTRAIN_ERROR_DATA, "%s: the chat template gives no text",
                       job->model->session.path);
    for (size_t i = 0; i < chat->prompt.count; i++)
        if (!tt_generation_add_prompt_id(job, chat->prompt.ids[i], error))
            return false;
    return tt_generation_reserve(job, error);
}

/* A chat that starts elsewhere must be read anew, so half of it goes at once, and not a turn at
 * every answer. */
static bool fit_chat(chat_answer *chat, tt_error *error) {
    const tt_generation_job *job = &chat->job;
    size_t answer = (size_t)TT_MIN(job->options.length, (int64_t)(job->context / 4));
    size_t longest = job->context - TT_MAX(answer, 1);
    if (!encode_from_turn(chat, 0, error) ||
        (chat->prompt.count > longest && has_turns_to_drop(chat) &&
         !drop_oldest_turns(chat, longest / 2, error)))
        return false;
    while (!reserve_for_answer(chat, error))
        if (error->status != TTRAIN_ERROR_MEMORY || job->model->session.memory_limit <= 0 ||
            !has_turns_to_drop(chat) || !drop_oldest_turns(chat, chat->prompt.count / 2, error))
            return false;
    return true;
}

bool tt_answer_chat(ttrain_model *model, const ttrain_message *messages, size_t count,
                    const ttrain_generate_options *options, tt_error *error) {
    chat_answer chat = {.messages = messages, .count = count};
    tt_generation_job *job = &chat.job;
    bool done = tt_generation_begin(job, model, options, error);
    job->decoder.cache = &model->chat;
    done = done && tt_prepare_for_tokenizer(job, true, error) &&
           (chat.format = tt_hub_chat_format(model->session.base, error)) &&
           find_chat_turns(&chat, error) && fit_chat(&chat, error);
    tt_chat_tokens_free(&chat.prompt);
    if (done) {
        job->result.reused_tokens = tt_decoder_known(&job->decoder, job->ids, job->count);
        job->result.dropped_messages = chat.turns[chat.first_turn] - chat.opening;
        done = tt_generation_run(job, error);
    }
    tt_generation_end(job);
    return done;
}
