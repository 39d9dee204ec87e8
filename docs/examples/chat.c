/* Asks a published language model, or a run on one, a question, and prints the answer as it comes.
 */
#include <stdio.h>
#include <ttrain.h>

static bool show(const char *text, size_t size, void *context) {
    (void)context;
    return fwrite(text, 1, size, stdout) == size && fflush(stdout) == 0;
}

int main(int count, char **words) {
    if (count != 3) {
        fputs("usage: chat MODEL QUESTION\n", stderr);
        return 2;
    }
    ttrain_message messages[] = {{"system", "Be brief."}, {"user", words[2]}};
    ttrain_generate_options options = {.size = sizeof options, .length = 100, .receive_text = show};
    ttrain_model *model = NULL;
    ttrain_error error;
    bool failed = ttrain_model_open(&model, words[1], NULL, &error) ||
                  ttrain_suggest_sampling(model, &options, &error) ||
                  ttrain_chat(model, messages, 2, &options, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        putchar('\n');
    ttrain_model_free(model);
    return failed;
}
