#include "analysis/cli/report.h"

#include "analysis/cli/command.h"
#include "analysis/common/outputs.h"
#include "analysis/common/units.h"
#include "analysis/render/html/document.h"
#include "scenarios/parse/files.h"

bool report_write(Arena *arena, const StoredResult *results, size_t count, FILE *stream,
                  KvsimError *error)
{
    Chapter *chapters = ARENA_ARRAY(arena, Chapter, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_at(results[i].json, "command", "");
        const Command *command = command_find(name);
        if (command == NULL || command->page == NULL) {
            return FAIL(
                error,
                "%s is not the result of a study; save one with --out (for calibrate, with --json)",
                results[i].path);
        }
        chapters[i] = (Chapter){path_base(results[i].path), results[i].json, command->options,
                                command->render, command->page};
    }
    fputs(document_html(arena, chapters, count), stream);
    return true;
}

static bool report_study(const Study *study, cJSON **result, KvsimError *error)
{
    const char *path = scenario_text(study->scenario, "out");
    if (path == NULL) {
        return FAIL(error, "name the page to write, as in: --out report.html");
    }
    if (study->argument_count > MAX_CHAPTERS) {
        return FAIL(
            error,
            "a page holds at most %d results, not %zu; to join the shards of a sweep, use merge",
            MAX_CHAPTERS, study->argument_count);
    }
    const StoredResult *results = NULL;
    FILE *stream = NULL;
    if (!results_load(study, DROP_DETAIL, &results, error) ||
        !outputs_open(study->outputs, path, &stream, error)) {
        return false;
    }
    *result = result_create(study->arena, "report", NULL);
    json_add_string(study->arena, *result, "out", path);
    json_add_integer(study->arena, *result, "results", (int64_t)study->argument_count);
    return report_write(study->arena, results, study->argument_count, stream, error);
}

static void render_report(Page *page, const cJSON *result)
{
    page_line(page, "Wrote %s to %s.",
              show_counted(page->arena, json_number_at(result, "results", 0), "result"),
              json_string_at(result, "out", ""));
}

const Command command_report = {
    .name = "report",
    .summary = "turn saved results into one page with charts",
    .arguments = "RESULT.json ... --out REPORT.html",
    .description = "The page opens offline, leads with the decision, the money and the confidence, "
                   "and stays under 2 MB. "
                   "For a page of one result, give the study itself --html.",
    .examples = "kvsim report result.json --out report.html\n"
                "kvsim report capacity.json tiers.json --out decision.html\n",
    .options = "report --json --quiet",
    .min_arguments = 1,
    .max_arguments = SIZE_MAX,
    .study = report_study,
    .render = render_report,
};
