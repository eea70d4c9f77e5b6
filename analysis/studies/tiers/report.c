#include "analysis/studies/tiers/report.h"

#include <math.h>

#include "analysis/common/units.h"
#include "analysis/render/columns.h"
#include "analysis/render/finding.h"
#include "sim/base/numbers.h"

static const char *show_rate(Arena *arena, double bytes_per_s)
{
    return isnan(bytes_per_s) ? "-" : text_format(arena, "%s/s", show_bytes_si(arena, bytes_per_s));
}

static const char *stack_name(Arena *arena, const cJSON *stack)
{
    Text text = {.arena = arena};
    const cJSON *tiers = json_at(stack, "tier");
    const cJSON *tier = NULL;
    cJSON_ArrayForEach (tier, tiers) {
        text_add(&text, "%s%s", text.length > 0 ? " + " : "",
                 cJSON_IsString(tier) ? tier->valuestring : "?");
    }
    return text.length > 0 ? text_string(&text) : "GPUs alone";
}

static const TableColumn stack_figures[] = {{"fleet total", "capacity_bytes", show_bytes},
                                            {"cost/month", "cost_per_month", show_money},
                                            {"hit rate", "prefix_hit_rate", show_share},
                                            {"p95 TTFT", "ttft_p95_s", show_time}};

static void add_stack(Arena *arena, Table *table, const cJSON *result, const cJSON *stack)
{
    const bool met = cJSON_IsTrue(json_at(stack, "met"));
    const bool chosen =
        cJSON_Compare(json_at(stack, "tier"), json_at(result, "recommended.tier"), true);
    const char *miss =
        json_string_at(stack, "missed", NULL) != NULL ? "poor service" : "too few hits";
    table_row(table, "%s", stack_name(arena, stack));
    columns_add_cells(arena, table, stack_figures, COUNT_OF(stack_figures), stack);
    table_cell(table, "%s%s", met ? "met" : miss, chosen ? ": chosen" : "");
    table_style(table, met ? STYLE_GOOD : STYLE_PLAIN);
}

/* Of each family, the least that will do, or else the largest; and whichever was examined. */
static void add_family(Arena *arena, Table *table, const cJSON *result, const cJSON *family)
{
    const cJSON *points = json_at(family, "points");
    const cJSON *point = NULL;
    bool has_met = false;
    cJSON_ArrayForEach (point, points) {
        const bool is_least =
            !has_met && (cJSON_IsTrue(json_at(point, "met")) || point->next == NULL);
        has_met |= is_least;
        if (is_least ||
            cJSON_Compare(json_at(point, "tier"), json_at(result, "examined.tier"), true)) {
            add_stack(arena, table, result, point);
        }
    }
}

static void render_stacks(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    Table *table = table_create(page);
    table_row(table, "Stack (nvme-of is shared)");
    columns_add_labels(table, stack_figures, COUNT_OF(stack_figures));
    table_cell(table, "target %s",
               show_share(arena, json_number_at(result, "target_hit_rate", NAN)));
    table_align_left(table, COUNT_OF(stack_figures) + 1);
    add_stack(arena, table, result, json_at(result, "baseline"));
    const cJSON *families = json_at(result, "stacks");
    const cJSON *family = NULL;
    cJSON_ArrayForEach (family, families) {
        add_family(arena, table, result, family);
    }
    table_finish(table);
    page_gap(page);
    if (cJSON_GetArraySize(json_at(result, "recommended.tier")) > 0) {
        page_item(page, BASIS_INDENT, "Flags", "%s",
                  json_string_at(result, "recommended.options", ""));
        page_gap(page);
    }
}

static void render_figures(Page *page, const cJSON *result, const char *title,
                           const TableColumn *figures, size_t count)
{
    Table *table = table_create(page);
    table_row(table, "%s", title);
    table_cell(table, "%s", "");
    for (size_t i = 0; i < count; i++) {
        if (!isnan(json_number_at(result, figures[i].path, NAN))) {
            table_row(table, "  %s", figures[i].label);
            table_cell(table, "%s", column_text(page->arena, &figures[i], result));
        }
    }
    table_finish(table);
    page_gap(page);
}

static void render_capacity(Page *page, const cJSON *result)
{
    static const TableColumn figures[] = {
        {"TTL", "ttl_s", show_time},
        {"hit rate within it", "ttl_hit_rate", show_share},
        {"hit rate with no TTL", "ceiling_hit_rate", show_share},
        {"working set, in tokens", "working_set_tokens", show_count},
        {"bytes per token", "bytes_per_token", show_count},
        {"metadata bytes per token", "config.metadata_bytes", show_count},
        {"redundancy", "config.redundancy", show_number},
        {"before headroom", "capacity_before_headroom_bytes", show_capacity},
        {"headroom", "config.headroom", show_number},
        {"capacity", "capacity_bytes", show_capacity}};
    render_figures(page, result, "Capacity, as one shared store", figures, COUNT_OF(figures));
}

static void add_pair(Arena *arena, Table *table, const char *prefix, const TableColumn *figure,
                     const cJSON *usual, const cJSON *rebuild)
{
    table_row(table, "  %s%s", prefix, figure->label);
    table_cell(table, "%s", column_text(arena, figure, usual));
    table_cell(table, "%s", column_text(arena, figure, rebuild));
}

static void render_throughput(Page *page, const cJSON *result)
{
    static const TableColumn flows[] = {
        {"IOPS, mean", "iops", show_number},
        {"IOPS, mean of writes", "write_iops", show_number},
        {"IOPS, peak second", "peak_iops", show_number},
        {"bandwidth, mean", "bandwidth_bytes_per_s", show_rate},
        {"bandwidth, peak second", "peak_bandwidth_bytes_per_s", show_rate},
        {"bandwidth of the links", "limit_bytes_per_s", show_rate}};
    static const TableColumn effects[] = {
        {"latency added by a load, p95", "added_latency_s.p95", show_time},
        {"budget for it", "latency_budget_s", show_time},
        {"recomputing instead, p95", "recompute_p95_s", show_time},
        {"hit rate", "prefix_hit_rate", show_share},
        {"p95 TTFT", "ttft_p95_s", show_time}};
    Arena *arena = page->arena;
    const cJSON *usual = json_at(result, "examined");
    const cJSON *rebuild = json_at(result, "rebuild");
    Table *table = table_create(page);
    table_row(table, "Fleet's throughput with %s", stack_name(arena, usual));
    table_cell(table, "usually");
    table_cell(table, "in a rebuild");
    for (int i = 0; i < cJSON_GetArraySize(json_at(usual, "levels")); i++) {
        const cJSON *level = cJSON_GetArrayItem(json_at(usual, "levels"), i);
        for (size_t k = 0; k < COUNT_OF(flows); k++) {
            add_pair(arena, table, text_format(arena, "%s ", json_string_at(level, "kind", "?")),
                     &flows[k], level, cJSON_GetArrayItem(json_at(rebuild, "levels"), i));
        }
    }
    for (size_t k = 0; k < COUNT_OF(effects); k++) {
        add_pair(arena, table, "", &effects[k], usual, rebuild);
    }
    table_row(table, "  within the budget");
    table_cell(table, "%s", cJSON_IsTrue(json_at(usual, "within_budget")) ? "yes" : "no");
    table_cell(table, "%s", cJSON_IsTrue(json_at(rebuild, "within_budget")) ? "yes" : "no");
    table_finish(table);
    page_gap(page);
}

static void render_what_if(Page *page, const cJSON *result)
{
    static const TableColumn columns[] = {
        {"hit rate, GPUs alone", "alone.prefix_hit_rate", show_share},
        {"with DRAM", "with_dram.prefix_hit_rate", show_share},
        {"p95 TTFT, GPUs alone", "alone.ttft_p95_s", show_time},
        {"with DRAM", "with_dram.ttft_p95_s", show_time}};
    Arena *arena = page->arena;
    const char *ttft = show_time(arena, json_number_at(result, "baseline.ttft_p95_s", NAN));
    Table *table = table_create(page);
    table_row(table, "If reuse were");
    columns_add_labels(table, columns, COUNT_OF(columns));
    table_row(table, "none");
    table_cell(table, "-");
    table_cell(table, "-");
    table_cell(table, "%s", ttft);
    table_cell(table, "-");
    const cJSON *cases = json_at(result, "what_if");
    const cJSON *pair = NULL;
    cJSON_ArrayForEach (pair, cases) {
        table_row(table, "%.0f%%, made up", 100 * json_number_at(pair, "assumed_hit_rate", NAN));
        columns_add_cells(arena, table, columns, COUNT_OF(columns), pair);
    }
    table_finish(table);
    page_gap(page);
}

void tiers_render(Page *page, const cJSON *result)
{
    static const TableColumn means[] = {
        {"misses of the level above, a second", "misses_per_s", show_number},
        {"IOPS", "iops", show_number},
        {"of which writes", "write_iops", show_number},
        {"bandwidth", "bandwidth_bytes_per_s", show_rate}};
    render_finding_first(page, result);
    if (json_at(result, "what_if") != NULL) {
        render_what_if(page, result);
    } else if (json_at(result, "stacks") != NULL) {
        render_stacks(page, result);
        render_capacity(page, result);
        render_throughput(page, result);
    } else {
        render_capacity(page, result);
    }
    if (json_at(result, "setup") != NULL) {
        render_basis(page, result, json_number_at(result, "requests", NAN));
    } else if (!isnan(json_number_at(result, "iops", NAN))) {
        render_figures(page, result, "Throughput", means, COUNT_OF(means));
    }
    page_notes(page, result);
}
