#include "analysis/studies/headroom/report.h"

#include <math.h>

#include "analysis/common/units.h"
#include "analysis/render/columns.h"
#include "analysis/render/finding.h"
#include "analysis/render/values.h"
#include "sim/base/numbers.h"

static const char *window_name(Arena *arena, const cJSON *object)
{
    return text_format(arena, "%g s", json_number_at(object, "window_s", NAN));
}

/* A figure of each window, or else of the whole result. */
static void add_blocks(Arena *arena, Table *table, const cJSON *result, const char *label,
                       const char *key)
{
    const double block_bytes = json_number_at(result, "block_bytes", NAN);
    const cJSON *windows = json_at(result, "windows");
    const cJSON *window = NULL;
    table_row(table, "%s", label);
    cJSON_ArrayForEach (window, windows) {
        const double blocks = json_number_at(window, key, json_number_at(result, key, NAN));
        table_cell(table, "%s", show_count(arena, blocks));
        if (!isnan(block_bytes)) {
            table_cell(table, "%s%s", blocks < 0 ? "-" : "",
                       show_bytes(arena, fabs(blocks) * block_bytes));
        }
    }
}

static const char *at_percentile(Arena *arena, const cJSON *result, const char *label,
                                 const char *path)
{
    return json_at(result, "trials") == NULL
               ? label
               : text_format(arena, "%s, p%g", label, json_number_at(result, path, NAN));
}

static void render_budget(Page *page, const cJSON *result, const cJSON *group, const char *owner)
{
    Arena *arena = page->arena;
    const double target = json_number_at(group, "target_hit_rate", NAN);
    const cJSON *windows = json_at(group, "windows");
    const cJSON *window = NULL;
    Table *table = table_create(page);
    table_row(table, "Blocks per %s%s", owner,
              json_number_at(result,
                             group == result ? "setup.ranks_per_replica"
                                             : "setup.prefill.ranks_per_replica",
                             1) > 1
                  ? " rank"
                  : "");
    cJSON_ArrayForEach (window, windows) {
        table_cell(table, "%s window", window_name(arena, window));
        if (!isnan(json_number_at(group, "block_bytes", NAN))) {
            table_cell(table, "bytes");
        }
    }
    add_blocks(arena, table, group, "Pool", "kv_blocks");
    add_blocks(arena, table, group, "Baseline", "baseline_blocks");
    add_blocks(arena, table, group,
               isnan(target)
                   ? "  working set"
                   : text_format(arena, "  working set, for %s hits", show_share(arena, target)),
               "working_set_blocks");
    add_blocks(arena, table, group,
               at_percentile(arena, result, "  active", "config.planning_percentile"),
               "active_blocks");
    add_blocks(arena, table, group,
               text_format(arena, "Reserve, with %g%% allowance",
                           100 * json_number_at(result, "config.allowance", NAN)),
               "reserve_blocks");
    add_blocks(arena, table, group,
               at_percentile(arena, result, "  active growth", "config.burst_percentile"),
               "burst_blocks");
    add_blocks(arena, table, group, "Slack", "slack_blocks");
    if (json_at(result, "trials") != NULL) {
        add_blocks(arena, table, group, "Worst active growth", "worst_growth_blocks");
        add_blocks(arena, table, group,
                   at_percentile(arena, result, "Retained growth", "config.burst_percentile"),
                   "retained_growth_blocks");
    }
    table_finish(table);
    page_gap(page);
}

static void render_watermarks(Page *page, const cJSON *result)
{
    static const char *const watermarks[][3] = {
        {"Low water", "low_water_blocks", "low_water_usage"},
        {"Emergency", "emergency_blocks", "emergency_usage"},
        {"Recovery", "recovery_blocks", "recovery_usage"}};
    Arena *arena = page->arena;
    const cJSON *window = cJSON_GetArrayItem(json_at(result, "windows"), 0);
    if (json_at(window, "marks") == NULL) {
        return;
    }
    Table *table = table_create(page);
    table_row(table, "Watermarks");
    table_cell(table, "free blocks");
    table_cell(table, "vllm:kv_cache_usage_perc");
    for (size_t i = 0; i < COUNT_OF(watermarks); i++) {
        const cJSON *own = json_at(window, "marks");
        table_row(table, "%s", watermarks[i][0]);
        table_cell(table, "%s", show_count(arena, json_number_at(own, watermarks[i][1], NAN)));
        table_cell(table, "%.3f", json_number_at(own, watermarks[i][2], NAN));
    }
    for (const cJSON *slower = window->next; slower != NULL; slower = slower->next) {
        if (json_at(slower, "marks") != NULL) {
            table_row(table, "Start what takes %s", window_name(arena, slower));
            table_cell(table, "%s", show_count_at(arena, slower, "marks.low_water_blocks"));
            table_cell(table, "%.3f", json_number_at(slower, "marks.low_water_usage", NAN));
        }
    }
    table_finish(table);
    page_gap(page);
    page_line(page, "%s", json_string_at(window, "marks.options", ""));
    page_gap(page);
}

static void render_trials(Page *page, const cJSON *trials)
{
    static const TableColumn columns[] = {{"min free", "lowest_free_blocks", show_count},
                                          {"preempted", "preemptions", show_count},
                                          {"rejected", "rejected", show_count},
                                          {"evicted", "evictions", show_count},
                                          {"hit tokens", "cached_tokens", show_count},
                                          {"p95 TTFT", "ttft_s.p95", show_time},
                                          {"p99 ITL", "itl_s.p99", show_time}};
    Arena *arena = page->arena;
    Table *table = table_create(page);
    table_row(table, "Worst window");
    table_cell(table, "watermarks");
    columns_add_labels(table, columns, COUNT_OF(columns));
    const cJSON *trial = NULL;
    cJSON_ArrayForEach (trial, trials) {
        table_row(table, "%s, %s", window_name(arena, trial), json_string_at(trial, "start", "?"));
        table_cell(table, "%s", cJSON_IsTrue(json_at(trial, "marks")) ? "on" : "off");
        columns_add_cells(arena, table, columns, COUNT_OF(columns), trial);
    }
    table_finish(table);
    page_gap(page);
}

static void render_remedies(Page *page, const cJSON *remedies)
{
    static const TableColumn columns[] = {{"active + reserve", "need_blocks", show_count},
                                          {"p95 TTFT", "ttft_p95_s", show_time},
                                          {"hit rate", "prefix_hit_rate", show_share}};
    if (cJSON_GetArraySize(remedies) == 0) {
        return;
    }
    Table *table = table_create(page);
    table_row(table, "Change replayed");
    columns_add_labels(table, columns, COUNT_OF(columns));
    table_cell(table, "fits");
    table_cell(table, "keeps up");
    const cJSON *remedy = NULL;
    cJSON_ArrayForEach (remedy, remedies) {
        table_row(table, "%s", json_string_at(remedy, "options", "?"));
        table_style(table, cJSON_IsTrue(json_at(remedy, "helps")) ? STYLE_GOOD : STYLE_PLAIN);
        columns_add_cells(page->arena, table, columns, COUNT_OF(columns), remedy);
        table_cell(table, "%s", cJSON_IsTrue(json_at(remedy, "fits")) ? "yes" : "no");
        table_cell(table, "%s", cJSON_IsTrue(json_at(remedy, "keeps_up")) ? "yes" : "no");
    }
    table_finish(table);
    page_gap(page);
}

void headroom_render(Page *page, const cJSON *result)
{
    render_finding_first(page, result);
    const cJSON *prefillers = json_at(result, "prefill");
    render_budget(page, result, result, prefillers != NULL ? "decoder" : "replica");
    if (prefillers != NULL) {
        render_budget(page, result, prefillers, "prefiller");
    }
    render_remedies(page, json_at(result, "remedies"));
    render_watermarks(page, result);
    if (json_at(result, "trials") != NULL) {
        render_trials(page, json_at(result, "trials"));
        render_basis(page, result, json_number_at(result, "requests", NAN));
    }
    page_notes(page, result);
}
