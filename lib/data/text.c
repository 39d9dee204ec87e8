#include "data/text.h"

#include <string.h>

static bool text_has_mark(tt_bytes text, const char *mark, size_t length) {
    return text.size >= length && memcmp(text.data, mark, length) == 0;
}

static bool text_has_crlf(tt_bytes text, const tt_file *file) {
    bool found = false;
    for (size_t done = 0; !found && done < text.size; done += TT_FILE_STRIDE) {
        found = memmem(text.data + done, TT_MIN(text.size - done, (size_t)TT_FILE_STRIDE + 1),
                       "\r\n", 2) != NULL;
        tt_file_release(file);
    }
    return found;
}

bool tt_text_clean(tt_bytes *text, const tt_file *file, tt_arena *arena, tt_error *error) {
    if (text_has_mark(*text, "\xff\xfe", 2) || text_has_mark(*text, "\xfe\xff", 2) ||
        text_has_mark(*text, "\0\0\xfe\xff", 4))
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "line 1, column 1: this is UTF-16 or UTF-32; save it as UTF-8");
    if (text_has_mark(*text, "\xef\xbb\xbf", 3))
        *text = (tt_bytes){text->data + 3, text->size - 3};
    if (!text_has_crlf(*text, file))
        return true;
    uint8_t *copy = tt_arena_allocate(arena, text->size, 1, error);
    size_t size = 0;
    for (size_t i = 0; copy && i < text->size; i++) {
        if (i % TT_FILE_STRIDE == 0)
            tt_file_release(file);
        if (text->data[i] != '\r' || i + 1 == text->size || text->data[i + 1] != '\n')
            copy[size++] = text->data[i];
    }
    *text = (tt_bytes){copy, size};
    return copy != NULL;
}

bool tt_token_form_of(const tt_signature *signature, tt_text_form *form, tt_error *error) {
    const tt_port *input = &signature->inputs[0], *target = &signature->target;
    if (signature->input_count != 1 || input->dtype != TT_INT32 || input->shape.rank > 1)
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "a model of text has one input, such as {\"shape\": [64], \"dtype\": "
                       "\"int64\"}");
    if (target->dtype != TT_INT32)
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "a model of text has the loss cross_entropy, with no \"target\"");
    size_t window = tt_shape_elements(&input->shape), answers = tt_shape_elements(&target->shape);
    if (answers != window && answers != 1)
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "a model of text predicts the token after each of its %zu, or after the "
                       "last, but this one makes %zu predictions",
                       window, answers);
    int64_t limit = input->limit ? TT_MIN(input->limit, target->limit) : target->limit;
    *form = (tt_text_form){window, answers > 1, (int)limit};
    return true;
}

bool tt_text_form_of(const tt_signature *signature, tt_text_form *form, tt_error *error) {
    if (!tt_token_form_of(signature, form, error))
        return false;
    form->limit = TT_MIN(form->limit, TT_BYTE_VALUES);
    return form->limit > TT_TEXT_FILLER ||
           tt_fail(error, TTRAIN_ERROR_SPEC,
                   "a model of text has 256 embeddings and outputs, one for each byte, but this "
                   "one has %d",
                   form->limit);
}

bool tt_fitted_to_text(const cJSON *fitted) {
    const char *type = cJSON_GetStringValue(tt_json_get(fitted, "type"));
    return type && strcmp(type, "text") == 0;
}

bool tt_text_known_bytes(const cJSON *fitted, tt_byte_set *known, tt_error *error) {
    *known = (tt_byte_set){0};
    const cJSON *list = tt_json_get(fitted, "bytes");
    bool valid = cJSON_IsArray(list) && list->child;
    for (const cJSON *item = valid ? list->child : NULL; item && valid; item = item->next) {
        int64_t byte;
        valid = tt_json_integer(item, &byte) && byte >= 0 && byte < TT_BYTE_VALUES;
        if (valid)
            known->has[byte] = true;
    }
    return valid || tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                            "data.json: \"bytes\" is not a list of numbers from 0 to 255");
}

cJSON *tt_text_fitted(const tt_byte_set *known, tt_error *error) {
    int bytes[TT_BYTE_VALUES], count = 0;
    for (int byte = 0; byte < TT_BYTE_VALUES; byte++)
        if (known->has[byte])
            bytes[count++] = byte;
    cJSON *fitted = cJSON_CreateObject();
    if (cJSON_AddStringToObject(fitted, "type", "text") &&
        cJSON_AddTrueToObject(cJSON_AddObjectToObject(fitted, "target"), "tokens") &&
        tt_json_put(fitted, "bytes", cJSON_CreateIntArray(bytes, count), error))
        return fitted;
    cJSON_Delete(fitted);
    (void)tt_fail_memory(error);
    return NULL;
}
