#include "analysis/studies/run/fleet_report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "sim/base/numbers.h"

enum {
    MAX_REPLICAS_SHOWN = 16
};

typedef struct {
    const char *label, *path;
    ShowFunction *show;
    const char *needs; /* shown only if this is above 0 under some policy; NULL is `path` */
} FleetFigure;

static const FleetFigure FLEET_FIGURES[] = {
    {"Refusals: concurrency cap", "front_door.refusals.max_concurrency", show_count, NULL},
    {"Refusals: queue limit", "front_door.refusals.max_queued_requests", show_count, NULL},
    {"Refusals: rate limit", "front_door.refusals.rate_limit", show_count, NULL},
    {"Refusals: low water", "front_door.refusals.low_water", show_count, NULL},
    {"Refusals: emergency", "front_door.refusals.emergency", show_count, NULL},
    {"Refusals: the policy", "front_door.refusals.policy", show_count, NULL},
    {"Time at low water", "front_door.low_water_share", show_share, NULL},
    {"Time in emergency", "front_door.emergency_share", show_share, NULL},
    {"Replicas started", "fleet.started", show_count, NULL},
    {"Replicas drained", "fleet.drained", show_count, NULL},
    {"Replicas failed", "fleet.failed", show_count, NULL},
    {"Requests routed again", "fleet.rerouted", show_count, "fleet.failed"},
    {"Replicas, peak", "fleet.peak_replicas", show_count, "fleet.started"},
    {"Replicas, mean", "fleet.mean_replicas", show_number, "fleet.started"},
};

static const FleetFigure COST_FIGURES[] = {
    {"GPU-hours", "gpu_hours", show_number, NULL},
    {"Cost", "cost.total", show_money, NULL},
    {"  of which tiers", "cost.tiers", show_money, NULL},
    {"  per million tokens", "cost.per_million_tokens", show_money, NULL},
    {"  per million output tokens", "cost.per_million_output_tokens", show_money, NULL},
};

static const FleetFigure TIER_FIGURES[] = {
    {"share of prompt tokens hit", "hit_rate", show_share, NULL},
    {"tokens quicker to recompute", "declined_tokens", show_count, NULL},
    {"read", "read_bytes", show_bytes, "capacity_blocks"},
    {"written", "written_bytes", show_bytes, "capacity_blocks"},
    {"IOPS, mean", "iops", show_number, "capacity_blocks"},
    {"link busy", "link_busy", show_share, "capacity_blocks"},
    {"waiting for reads, in all", "wait_s", show_time, "capacity_blocks"},
    {"blocks the link was too slow for", "dropped_blocks", show_count, NULL},
};

/* Here a column with no `needs` is always shown, and `needs` is a figure of the run. */
static const FleetFigure REPLICA_COLUMNS[] = {
    {"requests", "requests", show_count, NULL},
    {"completed", "completed", show_count, NULL},
    {"GPU busy", "gpu_busy", show_share, NULL},
    {"hit rate", "prefix_hit_rate", show_share, "prefix_hit_rate"},
    {"lowest free", "lowest_free_blocks", show_count, NULL},
    {"preemptions", "preemptions", show_count, NULL},
    {"peak queue", "peak_waiting", show_count, NULL},
};

/* A figure of the run itself if `tier` is negative. */
static double figure_of(const cJSON *run, int tier, const char *path)
{
    return json_number_at(tier < 0 ? run : cJSON_GetArrayItem(json_at(run, "tiers"), tier), path,
                          NAN);
}

static bool any_above_zero(const cJSON *runs, int tier, const char *path)
{
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        if (figure_of(run, tier, path) > 0) {
            return true;
        }
    }
    return false;
}

/* A table with a column for each policy, made when its first row comes. */
typedef struct {
    Page *page;
    const cJSON *runs;
    const char *heading;
    Table *table;
} Section;

static void add_figures(Section *section, int tier, const FleetFigure *figures, size_t count)
{
    const cJSON *run = NULL;
    for (const FleetFigure *figure = figures; figure < figures + count; figure++) {
        const char *needs = figure->needs != NULL ? figure->needs : figure->path;
        if (!any_above_zero(section->runs, tier, needs)) {
            continue;
        }
        if (section->table == NULL) {
            section->table = table_create(section->page);
            table_row(section->table, "%s", section->heading);
            cJSON_ArrayForEach (run, section->runs) {
                table_cell(section->table, "%10s", policy_name_of(run));
            }
        }
        table_row(section->table, "%s%s", tier < 0 ? "" : "  ", figure->label);
        cJSON_ArrayForEach (run, section->runs) {
            table_cell(section->table, "%s",
                       figure->show(section->page->arena, figure_of(run, tier, figure->path)));
        }
    }
}

static void finish(const Section *section)
{
    if (section->table != NULL) {
        table_finish(section->table);
        page_gap(section->page);
    }
}

static void render_totals(Page *page, const cJSON *runs)
{
    Section section = {page, runs, "Fleet", NULL};
    add_figures(&section, -1, FLEET_FIGURES, COUNT_OF(FLEET_FIGURES));
    if (section.table != NULL || any_above_zero(runs, -1, "cost.total") ||
        figure_of(runs->child, -1, "fleet.peak_replicas") > 1) {
        add_figures(&section, -1, COST_FIGURES, COUNT_OF(COST_FIGURES));
    }
    finish(&section);
}

static void render_tiers(Page *page, const cJSON *runs)
{
    const cJSON *tiers = json_at(runs->child, "tiers");
    for (int index = 0; index < cJSON_GetArraySize(tiers); index++) {
        const cJSON *tier = cJSON_GetArrayItem(tiers, index);
        const char *heading =
            text_format(page->arena, "Tier %s, %s %s", json_string_at(tier, "kind", "?"),
                        show_bytes(page->arena, json_number_at(tier, "capacity_bytes", NAN)),
                        cJSON_IsTrue(json_at(tier, "fleet_wide")) ? "in all" : "per replica");
        Section section = {page, runs, heading, NULL};
        add_figures(&section, index, TIER_FIGURES, COUNT_OF(TIER_FIGURES));
        finish(&section);
    }
}

typedef struct {
    Arena *arena;
    Table *table;
    const FleetFigure *columns[COUNT_OF(REPLICA_COLUMNS)];
    size_t column_count;
} ReplicaTable;

/* A run's "replicas" has an entry for each data-parallel rank, and its "groups" count replicas. */
static bool lists_ranks(const cJSON *run)
{
    double replicas = 0;
    const cJSON *group = NULL;
    cJSON_ArrayForEach (group, json_at(run, "groups")) {
        replicas += json_number_at(group, "peak_replicas", 0);
    }
    return replicas > 0 && replicas < cJSON_GetArraySize(json_at(run, "replicas"));
}

static ReplicaTable start_replica_table(Page *page, const cJSON *runs)
{
    ReplicaTable replicas = {.arena = page->arena, .table = table_create(page)};
    table_row(replicas.table, "%s", lists_ranks(runs->child) ? "Ranks" : "Replicas");
    for (size_t i = 0; i < COUNT_OF(REPLICA_COLUMNS); i++) {
        const FleetFigure *column = &REPLICA_COLUMNS[i];
        if (column->needs == NULL || any_above_zero(runs, -1, column->needs)) {
            replicas.columns[replicas.column_count++] = column;
            table_cell(replicas.table, "%s", column->label);
        }
    }
    return replicas;
}

static void add_replica(const ReplicaTable *shown, const cJSON *run, const cJSON *replica)
{
    const char *role = json_string_at(replica, "role", "both");
    table_row(shown->table, "%s, %.0f%s", policy_name_of(run),
              json_number_at(replica, "replica", NAN),
              strcmp(role, "both") != 0 ? text_format(shown->arena, " (%s)", role) : "");
    for (size_t i = 0; i < shown->column_count; i++) {
        const FleetFigure *column = shown->columns[i];
        table_cell(shown->table, "%s",
                   column->show(shown->arena, json_number_at(replica, column->path, NAN)));
    }
}

/* Each column's lowest value if `sign` is -1, and its highest if 1. */
static void add_extremes(const ReplicaTable *shown, const cJSON *run, double sign)
{
    const cJSON *replicas = json_at(run, "replicas");
    table_row(shown->table, "%s, %s", policy_name_of(run), sign < 0 ? "least" : "most");
    for (size_t i = 0; i < shown->column_count; i++) {
        const FleetFigure *column = shown->columns[i];
        double extreme = NAN;
        const cJSON *replica = NULL;
        cJSON_ArrayForEach (replica, replicas) {
            extreme = fmax(extreme, sign * json_number_at(replica, column->path, NAN));
        }
        table_cell(shown->table, "%s", column->show(shown->arena, sign * extreme));
    }
}

/* A small fleet's replicas are listed under the first policy. The rest is summed up. */
static void render_replicas(Page *page, const cJSON *runs)
{
    if (!any_above_zero(runs, -1, "fleet.started") &&
        cJSON_GetArraySize(json_at(runs->child, "replicas")) < 2) {
        return;
    }
    const ReplicaTable shown = start_replica_table(page, runs);
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        const cJSON *replicas = json_at(run, "replicas");
        if (run != runs->child || cJSON_GetArraySize(replicas) > MAX_REPLICAS_SHOWN) {
            add_extremes(&shown, run, -1);
            add_extremes(&shown, run, 1);
            continue;
        }
        const cJSON *replica = NULL;
        cJSON_ArrayForEach (replica, replicas) {
            add_replica(&shown, run, replica);
        }
    }
    table_finish(shown.table);
    page_gap(page);
}

void fleet_render(Page *page, const cJSON *runs)
{
    if (runs == NULL || runs->child == NULL) {
        return;
    }
    render_totals(page, runs);
    render_tiers(page, runs);
    render_replicas(page, runs);
}
