#include "data/declared.h"

#include <string.h>

static bool json_is_text(const cJSON *item, const char *text) {
    return cJSON_IsString(item) && strcmp(item->valuestring, text) == 0;
}

/* The value that `item` stands for, if it names one of the document's vars. */
static const cJSON *through_document_vars(const cJSON *document, const cJSON *item) {
    if (!cJSON_IsString(item) || item->valuestring[0] != '$')
        return item;
    const cJSON *value = tt_json_get(tt_json_get(document, "vars"), item->valuestring + 1);
    return value ? value : item;
}

const cJSON *tt_declared_value(const cJSON *document, const cJSON *object, const char *key) {
    return through_document_vars(document, tt_json_get(object, key));
}

int tt_declared_shape(const cJSON *document, const cJSON *input, tt_shape *shape) {
    const cJSON *list = tt_declared_value(document, input, "shape");
    int features = -1;
    *shape = TT_SCALAR;
    for (const cJSON *item = list ? list->child : NULL; item && shape->rank < TT_MAX_RANK;
         item = item->next) {
        const cJSON *value = through_document_vars(document, item);
        if (json_is_text(value, "$features"))
            features = shape->rank;
        int64_t length;
        shape->dims[shape->rank++] = tt_json_integer(value, &length) && length > 0 ? length : -1;
    }
    return features;
}

bool tt_declares(const cJSON *document, const cJSON *object, const char *key, const char *text) {
    return json_is_text(tt_declared_value(document, object, key), text);
}

bool tt_declares_loss(const cJSON *document, const char *type) {
    return tt_declares(document, tt_json_get(document, "loss"), "type", type);
}

const cJSON *tt_declared_first_input(const cJSON *document) {
    const cJSON *input = cJSON_GetArrayItem(tt_json_get(document, "inputs"), 0);
    while (input && !cJSON_IsObject(input))
        input = input->next;
    return input;
}

size_t tt_declared_width(const cJSON *document) {
    tt_shape shape;
    size_t width;
    tt_declared_shape(document, tt_declared_first_input(document), &shape);
    return shape.rank > 0 && tt_shape_bytes(&shape, TT_UINT8, &width) ? width : 0;
}
