#include "analysis/studies/run/intervals.h"

#include <math.h>

#include "analysis/common/metrics.h"
#include "analysis/common/run_facts.h"

static void add_metric(Arena *arena, Table *table, const char *metric, const cJSON *runs)
{
    const char *path = text_format(arena, "intervals.%s", metric);
    ShowFunction *show = metric_shower(metric);
    bool is_ever_seen = false;
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        is_ever_seen |= json_number_at(json_at(run, path), "mean", 0) != 0;
    }
    if (!is_ever_seen) {
        return;
    }
    table_row(table, "%s", metric);
    cJSON_ArrayForEach (run, runs) {
        const cJSON *interval = json_at(run, path);
        const double mean = json_number_at(interval, "mean", NAN);
        table_cell(table, "%s +- %s", show(arena, mean),
                   show(arena, json_number_at(interval, "high", NAN) - mean));
    }
}

void render_intervals(Page *page, const cJSON *result)
{
    const cJSON *repeats = json_at(result, "repeats");
    if (repeats == NULL) {
        return;
    }
    page_line(page,
              "That was the first of %.0f repeats. Their means, with %g%% confidence intervals:",
              json_number_at(repeats, "count", 0), 100 * json_number_at(repeats, "confidence", 0));
    page_gap(page);
    Table *table = table_create(page);
    table_row(table, "%s", "");
    const cJSON *runs = json_at(result, "runs");
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        table_cell(table, "%s", policy_name_of(run));
    }
    size_t count = 0;
    const Metric *metrics = metrics_all(&count);
    for (size_t i = 0; i < count; i++) {
        if ((metrics[i].flags & METRIC_GATED) != 0) {
            add_metric(page->arena, table, metrics[i].path, runs);
        }
    }
    table_finish(table);
    page_gap(page);
}
