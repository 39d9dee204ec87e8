/* What "generate" and "chat" share: their flags, and how they print what a model writes. */
#ifndef CLI_GENERATION_H
#define CLI_GENERATION_H

#include "commands.h"
#include "output/plain.h"

#define SAMPLING_OPTIONS                                                            \
    {.id = OPTION_TEMPERATURE}, {.id = OPTION_TOP_K}, {.id = OPTION_TOP_P},         \
        {.id = OPTION_REPETITION_PENALTY}, {                                        \
        .id = OPTION_SEED, .help = "the same seed gives the same text (default: 0)" \
    }

/* One text or answer. `request` points into it, so it stays where it is. */
typedef struct {
    const arguments *given;
    ttrain_generate_options request;
    const ttrain_generation *result;
    int32_t stop_token;
    const char *echo; /* printed before the first byte, or at the end if none comes */
    byte_output out;
    int bytes_to_come; /* of the character that is being printed */
    bool has_printed_ids;
} generation;

/* Fills the request from the flags, and from the model where they are silent. Without --json the
 * text is printed as it comes. */
bool prepare_generation(generation *text, ttrain_model *model, const arguments *given,
                        ttrain_error *error);

/* Ends the printed text, and says on standard error if it was cut short. */
void finish_printing(generation *text, bool is_answer);

/* The fields of an event. `prompt` is NULL for one of ids, which has no text. */
void json_generation(const char *prompt, const ttrain_generation *result);

#endif
