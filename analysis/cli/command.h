/* A command of the program. Each is one file here, which the build finds by its definition:
 *
 *     const Command command_size = {
 *         .name = "size", .summary = "show where a GPU's memory goes",
 *         .options = "hardware size output", .study = size_study, .render = size_render};
 *
 * The program parses the command line, calls `study`, prints the result's "warnings", writes --out,
 * and prints the result: as JSON under --json, and otherwise through `render`. It exits 2 if the
 * study fails, and 1 if the result says "passed": false. */
#ifndef ANALYSIS_CLI_COMMAND_H
#define ANALYSIS_CLI_COMMAND_H

#include "analysis/common/study.h"
#include "analysis/render/html/chapter.h"

typedef struct {
    const char *name;        /* "run", or two words: "trace stats" */
    const char *summary;     /* a lower-case phrase */
    const char *arguments;   /* for the usage line: "BASE.json NEW.json" */
    const char *description; /* for --help, which wraps it; may be NULL */
    const char *examples;    /* whole command lines, each ending in a newline */
    /* As for options_select(). "output" is --json, --out and --quiet; "jobs" is --jobs. A command
     * whose --out is not its result names a group of its own with that row before "output". */
    const char *options;
    bool takes_scenario; /* one optional argument, a scenario file, which is loaded for it */
    size_t min_arguments, max_arguments; /* otherwise */
    /* Options that its arguments set, in order, between spaces: "trace". May be NULL. */
    const char *argument_options;
    StudyFunction *study;
    void (*render)(Page *page, const cJSON *result); /* may be NULL */
    const StudyPage *page;                           /* NULL if its results make none */
} Command;

/* Every command, in the order of their files. */
const Command *const *commands_all(size_t *count);
/* The command that a result's "command" names, or NULL. */
const Command *command_find(const char *name);

#endif
