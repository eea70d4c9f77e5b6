#include "analysis/studies/sweep/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/metrics.h"
#include "analysis/common/run_facts.h"
#include "analysis/render/values.h"
#include "sim/base/text.h"

typedef struct {
    const char *heading, *path;
} MetricColumn;

/* After the sweep's own metric. */
static const MetricColumn columns[] = {
    {"Hit rate", "prefix_hit_rate"},
    {"Preempt", "preemptions"},
    {"Tokens/s", "output_tokens_per_s"},
};

bool sweep_next_row(SweepRow *row)
{
    if (row->run != NULL && row->run->next != NULL) {
        row->run = row->run->next;
        row->annotation = row->annotation != NULL ? row->annotation->next : NULL;
        return true;
    }
    row->point = row->point != NULL ? row->point->next
                                    : cJSON_GetArrayItem(json_at(row->result, "points"), 0);
    row->run = cJSON_GetArrayItem(json_at(row->point, "runs"), 0);
    row->annotation = cJSON_GetArrayItem(json_at(row->point, "marks"), 0);
    return row->point != NULL;
}

bool sweep_is_priced(const cJSON *result)
{
    return text_starts_with(json_string_at(result, "cost_unit", ""), "price");
}

static void add_word(Text *words, bool applies, const char *word)
{
    if (applies) {
        text_add(words, "%s%s", words->length > 0 ? ", " : "", word);
    }
}

static const char *annotations_of(Arena *arena, const SweepRow *row)
{
    const double lost = run_lost_requests(row->run);
    Text words = {.arena = arena};
    add_word(&words, row->run == NULL, "cannot run");
    add_word(&words, cJSON_IsTrue(json_at(row->annotation, "knee")), "knee");
    add_word(&words, cJSON_IsTrue(json_at(row->annotation, "frontier")), "frontier");
    add_word(&words, run_meets_slo(row->run), "SLO");
    add_word(&words, run_is_overloaded(row->run), "overload");
    add_word(&words, lost > 0, text_format(arena, "%s lost", show_count(arena, lost)));
    return text_string(&words);
}

/* The first cell names the point, as it is the one that a table too wide repeats. */
static const char *name_of(Arena *arena, const cJSON *values, bool as_heading)
{
    Text name = {.arena = arena};
    for (const cJSON *value = cJSON_IsObject(values) ? values->child : NULL; value != NULL;
         value = value->next) {
        add_word(&name, true, as_heading ? value->string : show_value(arena, value->string, value));
    }
    return text_string(&name);
}

static void add_heading(Arena *arena, Table *table, const cJSON *result, const char *metric)
{
    const cJSON *first = cJSON_GetArrayItem(json_at(result, "points"), 0);
    size_t count = 4;
    table_row(table, "%s", name_of(arena, json_at(first, "values"), true));
    table_cell(table, "Policy");
    table_align_left(table, 1);
    table_cell(table, "%s", metric_title(arena, metric));
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (strcmp(columns[i].path, metric) != 0) {
            table_cell(table, "%s", columns[i].heading);
            count++;
        }
    }
    table_cell(table, "Cost");
    table_cell(table, "Notes");
    table_align_left(table, count);
}

static void add_figure(Arena *arena, Table *table, const SweepRow *row, const char *path)
{
    const bool is_unknown = strcmp(path, "prefix_hit_rate") == 0 &&
                            cJSON_IsFalse(json_at(row->point, "trace.has_identity"));
    table_cell(table, "%s",
               is_unknown ? "n/a"
                          : metric_shower(path)(arena, json_number_at(row->run, path, NAN)));
}

static void add_row(Arena *arena, Table *table, const SweepRow *row, const char *metric)
{
    table_row(table, "%s", name_of(arena, json_at(row->point, "values"), false));
    table_cell(table, "%s", json_string_at(row->run, "policy", "-"));
    add_figure(arena, table, row, metric);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (strcmp(columns[i].path, metric) != 0) {
            add_figure(arena, table, row, columns[i].path);
        }
    }
    table_cell(table, "%s",
               (sweep_is_priced(row->result) ? show_money : show_number)(
                   arena, json_number_at(row->annotation, "cost", NAN)));
    table_cell(table, "%s", annotations_of(arena, row));
    if (row->run == NULL || cJSON_IsTrue(json_at(row->annotation, "knee"))) {
        table_style(table, row->run == NULL ? STYLE_BAD : STYLE_GOOD);
    }
}

/* Neighbours that fail for one reason share a line. */
static void render_failures(Page *page, const cJSON *result)
{
    const cJSON *point = cJSON_GetArrayItem(json_at(result, "points"), 0);
    while (point != NULL) {
        const char *why = json_string_at(point, "error", NULL);
        const char *where = show_values(page->arena, json_at(point, "values"));
        size_t more = 0;
        for (point = point->next;
             why != NULL && strcmp(json_string_at(point, "error", ""), why) == 0 && point != NULL;
             point = point->next) {
            more++;
        }
        if (why != NULL) {
            page_line(page, "%s%s cannot run: %s", where,
                      more > 0 ? text_format(page->arena, " and the next %zu", more) : "", why);
        }
    }
}

static void render_footnotes(Page *page, const cJSON *result)
{
    const char *timing = NULL;
    for (SweepRow row = {.result = result}; timing == NULL && sweep_next_row(&row);) {
        timing = json_string_at(row.point, "setup.step_time.label", NULL);
    }
    page_gap(page);
    render_failures(page, result);
    page_gap(page);
    if (json_at(result, "cost_unit") != NULL) {
        page_line(page, "Cost is that of a million output tokens, in %s.",
                  sweep_is_priced(result)
                      ? "dollars, with the GPUs paid for busy or not"
                      : "GPU-hours, which count all GPUs alike and tiers as free");
    }
    if (timing != NULL) {
        page_line(page, "%s", timing);
    }
}

void sweep_render(Page *page, const cJSON *result)
{
    const char *metric = json_string_at(result, "config.metric", "");
    page_styled(page, STYLE_BOLD, "%s", json_string_at(result, "summary", ""));
    if (cJSON_GetArraySize(json_at(result, "points")) == 0) {
        return;
    }
    page_gap(page);
    Table *table = table_create(page);
    add_heading(page->arena, table, result, metric);
    for (SweepRow row = {.result = result}; sweep_next_row(&row);) {
        add_row(page->arena, table, &row, metric);
    }
    table_finish(table);
    render_footnotes(page, result);
    page_notes(page, result);
}
