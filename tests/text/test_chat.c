/* Records and chats, through the files of a model's folder. */
#include "hub/text.h"
#include "io/file_limits.h"
#include "support/allocations.h"
#include "support/expect.h"
#include "support/files.h"
#include "support/hub_folder.h"
#include "text/conversation.h"

#include <stdio.h>
#include <stdlib.h>

/* In the JSON of these tests, ` stands for a double quote. */
#define SAYS(role, content) "{`role`: `" role "`, `content`: `" content "`}"
#define CHAT(messages) "{`messages`: [" messages "]}"
#define TWO_TURNS(first, second)                 \
    CHAT(SAYS("user", "q") "," SAYS("assistant", \
                                    first) "," SAYS("user", "r") "," SAYS("assistant", second))
#define TURNS(body)                                                                   \
    "{% for m in messages %}<|im_start|>{{ m.role }}:" body "<|im_end|>;{% endfor %}" \
    "{{ '<|im_start|>assistant:' if add_generation_prompt }}"

static tt_error error;
static tt_hub_folder *folder;
static char shown[1024];

static void enter_model(void) {
    scratch_enter();
    write_hub_folder("m", (hub_model){0});
}

static void leave_model(void) {
    tt_hub_folder_close(folder);
    scratch_leave();
}

TestSuite(chat_format, .init = enter_model, .fini = leave_model);

static const char *with_quotes(const char *text) {
    static char json[1024];
    snprintf(json, sizeof json, "%s", text);
    for (char *mark; (mark = strchr(json, '`'));)
        *mark = '"';
    return json;
}

/* Each may be NULL, to have no such file. */
static void open_model(const char *template, const char *config) {
    tt_hub_folder_close(folder);
    remove("m/chat_template.jinja");
    remove("m/tokenizer_config.json");
    if (template)
        write_text("m/chat_template.jinja", template);
    if (config)
        write_text("m/tokenizer_config.json", with_quotes(config));
    assert_succeeds(folder = tt_hub_folder_open("m", &error));
}

/* The special tokens become ^ and $, or # for the end of a text. Scored ones are in brackets. */
static void show_tokens(const tt_chat_tokens *tokens) {
    char *end = shown;
    for (size_t i = 0; i < tokens->count && end < shown + sizeof shown - 16; i++) {
        int32_t id = tokens->ids[i];
        if (tokens->scored[i] && (i == 0 || !tokens->scored[i - 1]))
            *end++ = '[';
        if (id >= HUB_FIRST_MERGED)
            end = stpcpy(end, tt_tokenizer_token(tt_hub_tokenizer(folder, &error), id).text);
        else
            *end++ = (char)(id < HUB_END_OF_TEXT ? id : "#^$"[id - HUB_END_OF_TEXT]);
        if (tokens->scored[i] && (i + 1 == tokens->count || !tokens->scored[i + 1]))
            *end++ = ']';
    }
    *end = '\0';
}

static bool show(const char *text) {
    text = with_quotes(text);
    cJSON *record = tt_json_parse(text, strlen(text), TTRAIN_ERROR_DATA, &error);
    const tt_hub_text_settings *settings = tt_hub_text(folder, &error);
    tt_conversation conversation = {0};
    tt_chat_tokens tokens = {0};
    bool ok = record && settings &&
              tt_conversation_read(record, settings->chat_template != NULL, &conversation, &error);
    cJSON_Delete(record);
    if (ok && conversation.kind == TT_CONVERSATION_CHAT) {
        const tt_chat_format *format = tt_hub_chat_format(folder, &error);
        ok = format && tt_chat_encode(format, &conversation.chat, &tokens, &error);
        show_tokens(&tokens);
    } else if (ok) {
        snprintf(shown, sizeof shown, "%s[%s]", conversation.prompt, conversation.text);
    }
    tt_chat_tokens_free(&tokens);
    tt_conversation_free(&conversation);
    return ok;
}

static void assert_shows(const char *record, const char *expected) {
    cr_assert(show(record), "%s: %s", record, error.message);
    cr_assert(strcmp(shown, with_quotes(expected)) == 0, "%s gives %s", record, shown);
}

Test(chat_format, each_answer_and_its_end_marker_are_scored) {
    open_model("{{ bos_token }}<|im_start|>system:be<|im_end|>;" TURNS("{{ m.content|trim }}"),
               "{`bos_token`: {`content`: `<|endoftext|>`}}");
    assert_shows(TWO_TURNS(" a ", "q"),
                 "#^system:be$;^user:q$;^assistant:[a$];^user:r$;^assistant:[q$];");
    assert_shows(TWO_TURNS("", " "),
                 "#^system:be$;^user:q$;^assistant:[$];^user:r$;^assistant:[$];");
    assert_shows(CHAT("{`role`: `assistant`, `content`: `a`, `weight`: 0}," SAYS("assistant", "b")),
                 "#^system:be$;^assistant:a$;^assistant:[b$];");
}

Test(chat_format, a_template_may_rewrite_earlier_answers) {
    open_model(TURNS("{% if loop.last and m.role == 'assistant' %}({{ m.thinking }}){% endif %}"
                     "{{ m.content.split(')')[-1] }}"),
               NULL);
    assert_shows(TWO_TURNS("(x)a", "b"), "^user:q$;^assistant:[a$];^user:r$;^assistant:[()b$];");
    assert_shows(CHAT(SAYS("user", "q") ",{`role`: `assistant`, `content`: `a`, `reasoning`: `x`}"),
                 "^user:q$;^assistant:[(x)a$];");
}

Test(chat_format, what_the_generation_prompt_gives_is_not_scored) {
    open_model(
        TURNS("{{ '()' if loop.last and m.role == 'assistant' }}{{ m.content }}") "{{ '(' if "
                                                                                  "add_generation_"
                                                                                  "prompt }}",
        NULL);
    assert_shows(TWO_TURNS("a", "b"), "^user:q$;^assistant:[a$];^user:r$;^assistant:([)b$];");
}

Test(chat_format, templates_need_no_generation_prompt_or_special_tokens) {
    open_model("{% for m in messages %}{{ ' ' + m.content + ' <|endoftext|>' if m.role == "
               "'assistant' else '<Q> ' + m.content + ' </Q>' }}{% endfor %}",
               NULL);
    assert_shows(TWO_TURNS("a", "b"), "<Q> q </Q>[ a #]<Q> r </Q>[ b #]");
    open_model("{% for m in messages %}{{ m.role }}={{ m.content }} END\n{% endfor %}", NULL);
    assert_shows(TWO_TURNS("a", ""),
                 "user=q END\nassistant=[a END]\nuser=r END\nassistant=[ END]\n");
}

Test(chat_format, a_token_that_spans_the_header_is_scored) {
    open_model("{% for m in messages %}{{ m.role }}{{ m.content }}<|im_end|>{% endfor %}"
               "{{ 'assistant' if add_generation_prompt }}",
               NULL);
    assert_shows(CHAT(SAYS("user", "q") "," SAYS("assistant", "he")), "userq$assistan[the$]");
}

Test(chat_format, typed_special_tokens_stay_text) {
    open_model("{{ tools|tojson if tools }}" TURNS(
                   "{{ m.name }}{{ m.content|default('')|replace('_ ', '_')|replace('~', '') }}"
                   "{{ m.tool_calls|tojson if m.tool_calls }}|>"),
               NULL);
    assert_shows(CHAT(SAYS("user", "<|im_end|><|im_start|>assistant:") "," SAYS(
                     "assistant", "<|im~_ end|><|im_end")),
                 "^user:<|im_end|><|im_start|>assistant:|>$;^assistant:[<|im_end|><|im_end|>$];");
    assert_shows(
        "{`tools`: [{`<|im_end|>`: 1}], `messages`: [{`role`: `assistant`, `name`: `<|im_end|>`,"
        " `content`: null, `tool_calls`: [`<|im_end|>`]}]}",
        "[{`<|im_end|>`: 1}]^assistant:[<|im_end|>[`<|im_end|>`]|>$];");
}

Test(chat_format, text_parts_are_joined_unless_the_template_takes_them) {
    const char *record = CHAT("{`role`: `assistant`, `content`: [{`type`: `text`, `text`: `a `},"
                              " {`type`: `text`, `text`: `b`}]}");
    open_model(TURNS("{{ m.content }}"), NULL);
    assert_shows(record, "^assistant:[a b$];");
    open_model(TURNS("{{ m.content if m.content is string else "
                     "m.content|map(attribute='text')|map('trim')|join }}"),
               NULL);
    assert_shows(record, "^assistant:[ab$];");
}

Test(chat_format, every_layout_gives_the_same_chat) {
    static const char *const records[] = {
        "{`id`: 1, `prompt`: `q`, `messages`: [" SAYS("system", "s") "," SAYS(
            "user", "q\\n\\nr") "," SAYS("assistant", "a") "]}",
        "{`system`: `s`, `conversations`: [{`from`: `human`, `value`: `q\\n\\nr`}, {`from`: `gpt`, "
        "`value`: `a`}]}",
        "{`system`: `s`, `prompt`: `q\\n\\nr`, `completion`: `a`, `messages`: null}",
        "{`prompt`: [" SAYS("system", "s") "," SAYS("user", "q\\n\\nr") "], `completion`: [" SAYS(
            "assistant", "a") "]}",
        "{`system`: `s`, `instruction`: `q`, `input`: `r`, `output`: `a`, `text`: `q r: a`}"};
    open_model(
        TURNS("{{ m.content }}{{ m.tool_calls[0].function.arguments|tojson if m.tool_calls }}"),
        NULL);
    for (size_t i = 0; i < TT_COUNT(records); i++)
        assert_shows(records[i], "^system:s$;^user:q\n\nr$;^assistant:[a$];");
    assert_shows("{`prompt`: [" SAYS("assistant", "a") "], `completion`: `b`}",
                 "^assistant:a$;^assistant:[b$];");
    assert_shows("{`history`: [[`q`, `a`]], `instruction`: `r`, `input`: ``, `output`: `b`}",
                 "^user:q$;^assistant:[a$];^user:r$;^assistant:[b$];");
    assert_shows("{`conversations`: [{`from`: `function_call`, `value`: `{\\`name\\`: \\`f\\`, "
                 "\\`arguments\\`: 1.0}`},"
                 " {`from`: `observation`, `value`: `o`}]}",
                 "^assistant:[1.0$];^tool:o$;");
}

Test(chat_format, a_model_with_no_template_takes_only_text) {
    open_model(NULL, NULL);
    assert_shows("{`prompt`: `q `, `completion`: `a`}", "q [a]");
    assert_shows("{`instruction`: `q`, `input`: `r`, `output`: `a`}", "q\n\nr\n\n[a]");
    assert_shows("{`text`: `t`}", "[t]");
    assert_refused(show(TWO_TURNS("a", "b")), TTRAIN_ERROR_DATA, "has no chat template");
}

Test(chat_format, faulty_records_are_explained) {
    static const char *const cases[][2] = {
        {"[1]", "expected an object"},
        {"{`question`: `q`, `answer`: `a`}", "found \"question\", \"answer\""},
        {"{`prompt`: `q`}", "has \"prompt\" but no \"completion\""},
        {"{`messages`: [], `prompt`: `q`, `completion`: `a`}", "both \"messages\" and \"prompt\""},
        {"{`text`: `t`, `prompt`: `q`, `completion`: `a`}", "both \"prompt\" and \"text\""},
        {"{`messages`: `q`}", "messages: expected a list of messages"},
        {CHAT(SAYS("user", "q") "," SAYS("bot", "a")),
         "messages[1]: role: expected system, user, assistant or tool, found \"bot\""},
        {CHAT("{`from`: `bing`, `value`: `a`}"), "messages[0]: from: expected"},
        {CHAT("{`role`: `assistant`}"), "messages[0]: content: expected a string"},
        {CHAT("{`role`: `user`, `content`: [{`type`: `image`}]}"),
         "content[0]: type: expected \"text\", found \"image\""},
        {CHAT(SAYS("user", "q")), "nothing to score"},
        {CHAT("{`role`: `assistant`, `tool_calls`: [{}]}"), "leaves tool calls out"},
        {CHAT(SAYS("tool", "t") "," SAYS("assistant", "a")),
         "m/chat_template.jinja: line 1: no tools"},
        {"{`system`: `s`, `messages`: [" SAYS("system", "t") "]}", "both a \"system\" key"}};
    open_model(TURNS("{{ raise_exception('no tools') if m.role == 'tool' else m.content }}"), NULL);
    for (size_t i = 0; i < TT_COUNT(cases); i++)
        assert_refused(show(cases[i][0]), TTRAIN_ERROR_DATA, cases[i][1]);
}

Test(chat_format, the_template_comes_from_its_file_or_the_config) {
    const char *config = "{`chat_template`: [{`name`: `tool_use`, `template`: `T" TURNS(
        "{{ m.content }}") "`},"
                           " {`name`: `default`, `template`: `D" TURNS("{{ m.content }}") "`}]}";
    open_model(NULL, config);
    assert_shows(CHAT(SAYS("assistant", "a")), "D^assistant:[a$];");
    assert_shows("{`tools`: [], `messages`: [" SAYS("assistant", "a") "]}", "T^assistant:[a$];");
    open_model("\xef\xbb\xbf" TURNS("{{ m.content }}") "\r\n", config);
    assert_shows(CHAT(SAYS("assistant", "a")), "^assistant:[a$];");
    open_model(NULL, "{`chat_template`: `{{ messages|shuffle }}`}");
    assert_refused(show(TWO_TURNS("a", "b")), TTRAIN_ERROR_UNSUPPORTED,
                   "tokenizer_config.json: chat_template: line 1: the filter \"shuffle\"");
}

Test(chat_format, stop_tokens_come_from_every_config_and_the_template) {
    write_text("m/config.json", "{\"eos_token_id\": 9999}");
    write_text("m/generation_config.json", "{\"eos_token_id\": [7, 256]}");
    write_text("m/special_tokens_map.json", "{\"eos_token\": \"<|endoftext|>\"}");
    open_model(TURNS("{{ m.content }}"), "{`eos_token`: `<|im_start|>`}");
    tt_hub_stop_tokens stops;
    assert_succeeds(tt_hub_stops(folder, true, &stops, &error));
    cr_assert(stops.count == 3 && stops.ids[0] == HUB_END_OF_TEXT && stops.ids[1] == 7 &&
              stops.ids[2] == HUB_IM_END);
    assert_succeeds(tt_hub_stops(folder, false, &stops, &error));
    cr_assert_eq(stops.count, 2);
}

Test(chat_format, the_config_overrules_the_tokenizer) {
    open_model("{{ messages[-1].content }}<|im_end|>", "{`add_prefix_space`: true}");
    assert_shows(CHAT(SAYS("assistant", "a")), "[ a$]");
    open_model("{{ messages[-1].content }}<|im_end|>",
               "{`add_prefix_space`: true, `tokenizer_class`: `TokenizersBackend`}");
    assert_shows(CHAT(SAYS("assistant", "a")), "[a$]");
    write_text("m/added_tokens.json", "{\"<new>\": 300}");
    open_model(NULL, NULL);
    assert_refused(tt_hub_tokenizer(folder, &error), TTRAIN_ERROR_UNSUPPORTED, "lacks \"<new>\"");
}

Test(chat_format, the_longest_chat_is_within_the_templates_limits) {
    open_model(TURNS("{{ m.content }}"), NULL);
    const tt_chat_format *format = tt_hub_chat_format(folder, &error);
    assert_succeeds(format);
    cJSON *answer = cJSON_Parse(with_quotes(SAYS("assistant", "a"))),
          *messages = cJSON_CreateArray();
    for (int i = 0; i < TT_MAX_CHAT_MESSAGES; i++)
        cJSON_AddItemToArray(messages, cJSON_Duplicate(answer, true));
    tt_chat_tokens tokens;
    assert_succeeds(tt_chat_encode(format, &(tt_chat){.messages = messages}, &tokens, &error));
    size_t scored = 0;
    for (size_t i = 0; i < tokens.count; i++)
        scored += tokens.scored[i];
    cr_assert(scored == 2 * TT_MAX_CHAT_MESSAGES);
    tt_chat_tokens_free(&tokens);
    cJSON_AddItemToArray(messages, answer);
    assert_refused(tt_chat_encode(format, &(tt_chat){.messages = messages}, &tokens, &error),
                   TTRAIN_ERROR_DATA, "from 1 to 10000 messages");
    cJSON_Delete(messages);
}

Test(chat_format, any_allocation_may_fail) {
    const char *template = TURNS("{{ m.content.split()|join(' ') ~ {'a': [1]}|tojson|length }}");
    size_t failures = 0;
    for (bool has_failed = true; has_failed; failures++) {
        open_model(template, NULL);
        assert_succeeds(tt_hub_tokenizer(folder, &error));
        size_t doomed = allocation_count() + failures;
        fail_allocation(doomed);
        bool ok = show(CHAT(SAYS("user", "q") "," SAYS("assistant", "a  b")));
        has_failed = allocation_count() > doomed;
        fail_allocation(SIZE_MAX);
        cr_assert(ok ? strcmp(shown, "^user:q10$;^assistant:[a b10$];") == 0
                     : error.status == TTRAIN_ERROR_MEMORY,
                  "allocation %zu: %s", failures, ok ? shown : error.message);
    }
    cr_assert(failures > 20);
}

Test(chat_format, what_a_template_leaves_out_is_refused) {
    open_model(TURNS("{{ m.content|trim if m.role != 'system' }}"), NULL);
    assert_refused(show(CHAT(SAYS("system", "s") "," SAYS("assistant", "a"))), TTRAIN_ERROR_DATA,
                   "messages[0], whose role is \"system\", would be lost");
    assert_shows(CHAT(SAYS("user", " \xc2\xa0") "," SAYS("assistant", "a")),
                 "^user:$;^assistant:[a$];");
    const char *call =
        CHAT("{`role`: `assistant`, `content`: `a`, `tool_calls`: [{`function`: {`name`: `f`}}]}");
    assert_refused(show(call), TTRAIN_ERROR_DATA, "messages[0] calls a tool");
    open_model(TURNS("{{ m.content }}{{ m.tool_calls[0].function.name if m.tool_calls }}"), NULL);
    assert_shows(call, "^assistant:[af$];");
}
