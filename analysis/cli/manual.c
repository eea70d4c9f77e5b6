/* `manual`: the manual page, in roff, from the commands and the option table. */
#include <string.h>

#include "analysis/cli/help.h"

/* Escapes the text, and guards a line's start against being read as a request. */
static void add_line(Text *roff, const char *request, const char *text)
{
    text_add(roff, "%s\\&", request);
    for (; *text != '\0'; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '"'  ? "\\(dq"
                             : *text == '\'' ? "\\(aq"
                             : *text == '\n' ? "\n\\&"
                                             : NULL;
        text_add_bytes(roff, escape != NULL ? escape : text, escape != NULL ? strlen(escape) : 1);
    }
    text_add(roff, "\n");
}

static bool has_group(const OptionRows *rows, size_t count, const char *title)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(rows->items[i].group->title, title) == 0) {
            return true;
        }
    }
    return false;
}

static void add_command(Text *roff, const Command *command)
{
    Arena *arena = roff->arena;
    add_line(roff, ".SS ",
             text_format(arena, "kvsim %s %s", command->name,
                         command->arguments != NULL ? command->arguments : ""));
    add_line(roff, "", text_format(arena, "To %s.", command->summary));
    if (command->description != NULL) {
        add_line(roff, "", command->description);
    }
    const OptionRows rows = options_select(arena, command->options);
    Text titles = {.arena = arena};
    for (size_t i = 0; i < rows.count; i++) {
        if (!has_group(&rows, i, rows.items[i].group->title)) {
            text_add(&titles, "%s%s", i > 0 ? "; " : "", rows.items[i].group->title);
        }
    }
    add_line(roff, ".PP\n", text_format(arena, "Options from: %s.", text_string(&titles)));
    if (command->examples != NULL) {
        add_line(roff, ".PP\n.EX\n",
                 text_copy(arena, command->examples, strlen(command->examples) - 1));
        text_add(roff, ".EE\n");
    }
}

static void add_section(Text *roff, const OptionRows *rows, const char *title)
{
    add_line(roff, ".SS ", title);
    for (size_t i = 0; i < rows->count; i++) {
        if (strcmp(rows->items[i].group->title, title) == 0) {
            add_line(roff, ".TP\n.B ", help_option_usage(roff->arena, rows->items[i].option));
            add_line(roff, "", help_option_text(roff->arena, rows->items[i].option));
        }
    }
}

/* Groups may each have a row of one name, so the rows are gathered command by command. */
static OptionRows every_option(Arena *arena, const Command *const *commands, size_t count)
{
    OptionRows all = options_select(arena, "replay");
    for (size_t i = 0; i < count; i++) {
        const OptionRows rows = options_select(arena, commands[i]->options);
        for (size_t row = 0; row < rows.count; row++) {
            size_t known = 0;
            while (known < all.count && all.items[known].option != rows.items[row].option) {
                known++;
            }
            if (known == all.count) {
                VECTOR_PUSH(arena, &all, rows.items[row]);
            }
        }
    }
    return all;
}

static bool write_manual(const Study *study, cJSON **result, KvsimError *error)
{
    (void)error;
    Text roff = {.arena = study->arena};
    text_add(&roff, ".TH KVSIM 1 \"\" \"kvsim " KVSIM_VERSION "\"\n.ad l\n.nh\n"
                    ".SH NAME\nkvsim \\- simulate KV\\-cache management in LLM serving\n"
                    ".SH SYNOPSIS\n.B kvsim\n.I command\n.RI [ options ]\n"
                    ".SH DESCRIPTION\nkvsim replays a trace of requests on a modelled fleet of "
                    "GPUs, under each cache policy.\nA scenario file is a JSON object whose keys "
                    "are the options, with _ for \\-; flags win over it.\nResults go to standard "
                    "output, and progress and warnings to standard error.\n.SH COMMANDS\n");
    size_t count = 0;
    const Command *const *commands = commands_all(&count);
    for (size_t i = 0; i < count; i++) {
        add_command(&roff, commands[i]);
    }
    text_add(&roff,
             ".SH OPTIONS\n.BI kvsim \" command \" \\-\\-help\nlists those of one command.\n");
    const OptionRows rows = every_option(study->arena, commands, count);
    for (size_t i = 0; i < rows.count; i++) {
        if (!has_group(&rows, i, rows.items[i].group->title)) {
            add_section(&roff, &rows, rows.items[i].group->title);
        }
    }
    text_add(&roff, ".SH EXIT STATUS\n0 when done, 1 when a check failed, and 2 for bad usage or "
                    "input.\n.SH ENVIRONMENT\n.TP\n.B NO_COLOR\nturns colour off.\n.TP\n.B TMPDIR\n"
                    "holds a long trace while it is replayed.\n.SH SEE ALSO\nThe pages in "
                    "share/doc/kvsim, and the scenarios in share/kvsim/examples.\n");
    *result = result_create(study->arena, "manual", NULL);
    json_add_string(study->arena, *result, "text", text_string(&roff));
    return true;
}

const Command command_manual = {
    .name = "manual",
    .summary = "print the manual page",
    .examples = "kvsim manual | man -l -\n",
    .options = "--json --quiet",
    .study = write_manual,
    .render = help_render_text,
};
