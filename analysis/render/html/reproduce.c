#include "analysis/render/html/reproduce.h"

#include <string.h>

#include "scenarios/parse/scenario.h"
#include "scenarios/parse/shell_words.h"
#include "sim/base/text.h"

static void add_flag(Html *html, const Option *option, const char *value)
{
    html_add(html, " <span>--%s%s%s</span>", option->name,
             text_starts_with(value, "--") ? "=" : " ",
             html_escaped(html, shell_quoted(html->arena, value)));
}

static void add_option(Html *html, const Option *option, const cJSON *value)
{
    if (cJSON_IsBool(value)) {
        html_add(html, " <span>--%s%s</span>", cJSON_IsTrue(value) ? "" : "no-", option->name);
        return;
    }
    if (!cJSON_IsArray(value) || !option_takes_many(option)) {
        add_flag(html, option, json_as_typed(html->arena, value));
        return;
    }
    Text list = {.arena = html->arena};
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, value) {
        if ((option->flags & OPTION_REPEATABLE) != 0) {
            add_flag(html, option, json_as_typed(html->arena, item));
        } else {
            text_add(&list, "%s%s", list.length > 0 ? "," : "", json_as_typed(html->arena, item));
        }
    }
    if (list.length > 0) {
        add_flag(html, option, list.bytes);
    }
}

/* Some commands have their own default policies, so the policy is always spelled out. */
static void add_options(Html *html, const cJSON *config, const char *options)
{
    const Scenario *scenario = scenario_create(html->arena, options);
    cJSON *defaults = json_object(html->arena);
    scenario_echo(html->arena, scenario, defaults);
    const OptionRows *rows = scenario_rows(scenario);
    for (size_t i = 0; i < rows->count; i++) {
        const char *key = option_key(html->arena, rows->items[i].option);
        const cJSON *value = json_at(config, key);
        const cJSON *usual = json_at(defaults, key);
        if (value != NULL && usual != NULL && !cJSON_IsNull(value) &&
            (!cJSON_Compare(value, usual, true) ||
             option_is_named(rows->items[i].option, "policy"))) {
            add_option(html, rows->items[i].option, value);
        }
    }
}

static void add_command(Html *html, const cJSON *result, const char *options)
{
    static const char *const arguments[] = {"base.file", "new.file"};
    const char *command = json_string_at(result, "command", "");
    const size_t start = html->text.length;
    html_add(html, "<pre class=\"command\">kvsim %s", html_escaped(html, command));
    for (size_t i = 0; i < COUNT_OF(arguments); i++) {
        const char *file = json_string_at(result, arguments[i], NULL);
        if (file != NULL) {
            html_add(html, " %s", html_escaped(html, shell_quoted(html->arena, file)));
        }
    }
    add_options(html, json_at(result, "config"), options);
    html_add(html, "%s</pre>\n", strcmp(command, "calibrate") == 0 ? " --out profile.json" : "");
    html_keep(html, start);
}

static void add_settings(Html *html, const cJSON *config)
{
    const size_t start = html->text.length;
    html_add(
        html,
        "<details><summary>Every setting, as a scenario file</summary><pre class=\"settings\">{");
    for (const cJSON *value = config->child; value != NULL; value = value->next) {
        html_add(html, "\n  \"%s\": %s%s", html_escaped(html, value->string),
                 html_escaped(html, json_print(html->arena, value, false)),
                 value->next != NULL ? "," : "");
    }
    html_add(html, "\n}</pre></details>\n");
    html_keep(html, start);
}

void html_add_reproduction(Html *html, const cJSON *result, const char *options)
{
    const cJSON *config = json_at(result, "config");
    html_open_section(html, "To reproduce it", "prose");
    add_command(html, result, options);
    if (config != NULL && cJSON_IsObject(config)) {
        add_settings(html, config);
    }
    html_close_section(html);
}
