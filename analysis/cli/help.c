#include "analysis/cli/help.h"

#include "sim/base/text.h"

#include <string.h>

enum {
    COMMAND_INDENT = 20,
    OPTION_INDENT = 38
};

static void add_examples(Page *page, const char *examples)
{
    if (examples == NULL) {
        return;
    }
    page_gap(page);
    page_styled(page, STYLE_BOLD, "Examples");
    size_t count = 0;
    char **lines = text_split(page->arena, examples, '\n', &count);
    for (size_t i = 0; i < count; i++) {
        if (lines[i][0] != '\0') {
            text_add(&page->text, "  %s\n", lines[i]);
        }
    }
}

static void add_command(Page *page, const Command *command)
{
    page_item(page, COMMAND_INDENT, text_format(page->arena, "  %s", command->name), "%s",
              command->summary);
}

bool help_overview(Page *page, const char *prefix)
{
    page_line(page, "kvsim simulates KV-cache management in LLM serving, by replaying requests.");
    page_gap(page);
    page_line(page, "Usage: kvsim COMMAND [options]");
    page_gap(page);
    page_styled(page, STYLE_BOLD, "Commands");
    const Command *main_job = prefix[0] == '\0' ? command_find("run") : NULL;
    if (main_job != NULL) {
        add_command(page, main_job);
    }
    bool found = false;
    size_t count = 0;
    const Command *const *commands = commands_all(&count);
    for (size_t i = 0; i < count; i++) {
        if (commands[i] != main_job && text_starts_with(commands[i]->name, prefix)) {
            add_command(page, commands[i]);
            found = true;
        }
    }
    add_examples(page, main_job != NULL ? main_job->examples : NULL);
    page_gap(page);
    page_line(page, "kvsim COMMAND --help lists a command's options, and kvsim --version gives the "
                    "release. The exit code is 0 when done, 1 when a check failed, and 2 for bad "
                    "usage or input.");
    return found;
}

const char *help_option_usage(Arena *arena, const Option *option)
{
    static const char *const words[] = {
        [OPTION_INTEGER] = "N",   [OPTION_NUMBER] = "X",
        [OPTION_SHARE] = "SHARE", [OPTION_BYTES] = "SIZE",
        [OPTION_TIME] = "TIME",   [OPTION_CHOICE] = "NAME",
        [OPTION_TEXT] = "TEXT",   [OPTION_NAME_OR_PATH] = "NAME|FILE",
        [OPTION_PATH] = "FILE",   [OPTION_JSON] = "JSON|FILE"};
    if (option->type == OPTION_BOOL) {
        const bool has_opposite = (option->flags & OPTION_NO_ECHO) == 0 &&
                                  (option->default_text == NULL || option->default_text[0] == 't');
        return text_format(arena, "--%s%s", has_opposite ? "[no-]" : "", option->name);
    }
    return text_format(arena, "--%s %s%s", option->name,
                       option->unit != NULL ? option->unit : words[option->type],
                       (option->flags & OPTION_LIST) != 0 ? ",..." : "");
}

const char *help_option_text(Arena *arena, const Option *option)
{
    Text text = {.arena = arena};
    text_add(&text, "%s", option->help);
    if (option->type == OPTION_CHOICE) {
        size_t count = 0;
        char **choices = text_split(arena, option->choices, '|', &count);
        for (size_t i = 0; i < count; i++) {
            text_add(&text, "%s%s", i == 0 ? ": " : i + 1 < count ? ", " : " or ", choices[i]);
        }
    }
    if ((option->flags & OPTION_REPEATABLE) != 0) {
        text_add(&text, "; repeatable");
    }
    if (option->alias != NULL) {
        text_add(&text, "; also %s%s", strlen(option->alias) > 2 ? "--" : "-", option->alias);
    }
    if (option->default_text != NULL && option->type != OPTION_BOOL) {
        text_add(&text, " (default: %s)", option->default_text);
    } else if (option->default_text != NULL && option->default_text[0] == 't') {
        text_add(&text, " (default: on)");
    }
    return text_string(&text);
}

static bool same_title(OptionRow a, OptionRow b)
{
    return strcmp(a.group->title, b.group->title) == 0;
}

/* Groups with one title share a section. */
static void add_options(Page *page, const OptionRows *rows)
{
    bool *shown = ARENA_ARRAY(page->arena, bool, rows->count);
    for (size_t first = 0; first < rows->count; first++) {
        if (shown[first]) {
            continue;
        }
        page_gap(page);
        page_styled(page, STYLE_BOLD, "%s", rows->items[first].group->title);
        for (size_t i = first; i < rows->count; i++) {
            if (same_title(rows->items[first], rows->items[i])) {
                const Option *option = rows->items[i].option;
                page_item(page, OPTION_INDENT,
                          text_format(page->arena, "  %s ", help_option_usage(page->arena, option)),
                          "%s", help_option_text(page->arena, option));
                shown[i] = true;
            }
        }
    }
}

void help_command(Page *page, const Command *command)
{
    page_line(page, "kvsim %s: %s", command->name, command->summary);
    page_gap(page);
    page_line(page, "Usage: kvsim %s %s%s[options]", command->name,
              command->arguments != NULL ? command->arguments : "",
              command->arguments != NULL ? " " : "");
    if (command->description != NULL) {
        page_gap(page);
        page_line(page, "%s", command->description);
    }
    add_examples(page, command->examples);
    const OptionRows rows = options_select(page->arena, command->options);
    add_options(page, &rows);
}

void help_render_text(Page *page, const cJSON *result)
{
    text_add(&page->text, "%s", json_string_at(result, "text", ""));
}
