#include "analysis/studies/tune/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/metrics.h"
#include "analysis/common/units.h"
#include "analysis/render/finding.h"
#include "analysis/render/values.h"

static bool is_priced(const cJSON *result)
{
    return strcmp(json_string_at(result, "ranked_by", ""), "cost_per_hour") == 0;
}

/* "8 GPUs ($20 an hour)", from the keys that end in `suffix`. */
static const char *price_at(Arena *arena, const cJSON *object, const char *suffix)
{
    const double gpus = json_number_at(object, text_format(arena, "gpus%s", suffix), NAN);
    const double cost = json_number_at(object, text_format(arena, "cost_per_hour%s", suffix), NAN);
    return isnan(cost) ? show_counted(arena, gpus, "GPU")
                       : text_format(arena, "%s (%s an hour)", show_counted(arena, gpus, "GPU"),
                                     show_money(arena, cost));
}

static void render_changes(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const char *label = "Changes";
    const cJSON *changes = json_at(result, "changes");
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, changes) {
        const cJSON *without = json_at(change, "gpus_without");
        page_item(page, BASIS_INDENT, label, "%s%s", json_string_at(change, "description", "?"),
                  without == NULL ? ""
                  : cJSON_IsNumber(without)
                      ? text_format(arena, ": without it, %s", price_at(arena, change, "_without"))
                      : ": without it, no fleet meets the SLO");
        label = "";
    }
}

static void render_command(Page *page, const cJSON *result)
{
    const char *command = json_string_at(result, "best.command", NULL);
    if (command != NULL) {
        page_gap(page);
        page_line(page, "Start %s with:",
                  strchr(command, '\n') != NULL ? "each prefiller, and then each decoder,"
                                                : "each replica");
        page_command(page, command);
    }
    page_gap(page);
}

static Table *deployments_table(Page *page, const cJSON *result, const char *heading)
{
    Table *table = table_create(page);
    table_row(table, "%s", heading);
    table_cell(table, "settings");
    table_cell(table, "GPUs");
    if (is_priced(result)) {
        table_cell(table, "an hour");
    }
    const cJSON *objectives = json_at(result, "objectives");
    const cJSON *objective = NULL;
    cJSON_ArrayForEach (objective, objectives) {
        table_cell(table, "%s", metric_title(page->arena, json_string_at(objective, "path", "?")));
    }
    table_cell(table, "SLO");
    return table;
}

/* Each design gets a letter, since its description is too long for a row. */
typedef struct {
    const char *descriptions[26];
    size_t count;
} DesignLetters;

static const char *letter_of(Arena *arena, DesignLetters *letters, const cJSON *deployment)
{
    const char *description = json_string_at(deployment, "description", "?");
    size_t i = 0;
    while (i < letters->count && strcmp(letters->descriptions[i], description) != 0) {
        i++;
    }
    if (i == COUNT_OF(letters->descriptions)) {
        return "";
    }
    letters->descriptions[i] = description;
    letters->count = MAX(letters->count, i + 1);
    return text_format(arena, "%c", (char)('A' + i));
}

static void add_deployment(Arena *arena, Table *table, const cJSON *result, DesignLetters *letters,
                           const char *label, const cJSON *deployment)
{
    if (!cJSON_IsNumber(json_at(deployment, "gpus"))) {
        return;
    }
    table_row(table, "%s%s", label, json_string_at(deployment, "fleet", "?"));
    table_cell(table, "%s", letter_of(arena, letters, deployment));
    table_cell(table, "%s", show_count_at(arena, deployment, "gpus"));
    if (is_priced(result)) {
        table_cell(table, "%s",
                   show_money(arena, json_number_at(deployment, "cost_per_hour", NAN)));
    }
    const cJSON *objectives = json_at(result, "objectives");
    const cJSON *objective = NULL;
    int index = 0;
    cJSON_ArrayForEach (objective, objectives) {
        const cJSON *figure = cJSON_GetArrayItem(json_at(deployment, "figures"), index++);
        table_cell(table, "%s",
                   metric_shower(json_string_at(objective, "path", ""))(
                       arena, cJSON_GetNumberValue(figure)));
    }
    const bool met = cJSON_IsTrue(json_at(deployment, "met"));
    table_cell(table, "%s", met ? "met" : "missed");
    table_style(table, met ? STYLE_GOOD : STYLE_BAD);
}

static void render_deployments(Page *page, const cJSON *result)
{
    static const char *const named[][2] = {{"best", "best: "},
                                           {"range.faster_steps", "  if faster: "},
                                           {"range.slower_steps", "  if slower: "},
                                           {"nearest", "nearest: "},
                                           {"current", "today: "},
                                           {"current_resized", "  resized: "}};
    Arena *arena = page->arena;
    DesignLetters letters = {0};
    Table *table = deployments_table(page, result, "Deployment");
    const cJSON *deployment = NULL;
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        deployment = json_at(result, named[i][0]);
        const cJSON *figures = json_at(deployment, "figures");
        if (named[i][1][0] != ' ' ||
            !(cJSON_Compare(figures, json_at(result, "best.figures"), true) ||
              cJSON_Compare(figures, json_at(result, "current.figures"), true))) {
            add_deployment(arena, table, result, &letters, named[i][1], deployment);
        }
    }
    cJSON_ArrayForEach (deployment, json_at(result, "runners_up")) {
        add_deployment(arena, table, result, &letters, "runner-up: ", deployment);
    }
    table_finish(table);
    page_gap(page);
    if (cJSON_GetArraySize(json_at(result, "frontier")) > 1) {
        table = deployments_table(page, result, "What more money buys");
        cJSON_ArrayForEach (deployment, json_at(result, "frontier")) {
            add_deployment(arena, table, result, &letters, "", deployment);
        }
        table_finish(table);
        page_gap(page);
    }
    for (size_t i = 0; i < letters.count; i++) {
        page_item(page, 3, text_format(arena, "%c", (char)('A' + i)), "%s",
                  letters.descriptions[i]);
    }
    page_gap(page);
}

static void render_predictive(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const cJSON *predictive = json_at(result, "predictive");
    if (!cJSON_IsObject(predictive)) {
        return;
    }
    const char *path = json_string_at(result, "latency_path", "");
    const bool saves =
        !(json_number_at(predictive, "gpus", 0) >= json_number_at(result, "best.gpus", NAN));
    page_line(page, "No engine ships the predictive policy yet. With it, %s %s, at a %s of %s.",
              cJSON_IsFalse(json_at(predictive, "met")) ? "the SLO is missed on"
              : saves                                   ? "these settings would need only"
                                                        : "these settings meet the SLO on",
              price_at(arena, predictive, ""), metric_title(arena, path),
              show_time(arena, json_number_at(predictive, "latency_s", NAN)));
    page_gap(page);
}

static void render_search(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    Text options = {.arena = arena};
    const cJSON *searched = json_at(result, "searched");
    const cJSON *dimension = NULL;
    cJSON_ArrayForEach (dimension, searched) {
        text_add(&options, ", %s (%d)", json_string_at(dimension, "option", "?"),
                 cJSON_GetArraySize(json_at(dimension, "values")));
    }
    page_item(page, BASIS_INDENT, "Searched", "replicas%s; %s, many cut short, for the work of %s",
              text_string(&options),
              show_counted(arena, json_number_at(result, "replays", NAN), "replay"),
              show_count_at(arena, result, "whole_replays"));
    if (cJSON_IsObject(json_at(result, "best"))) {
        page_item(page, BASIS_INDENT, "Scenario", "%s",
                  show_values(arena, json_at(result, "best.values")));
    }
}

void tune_render(Page *page, const cJSON *result)
{
    render_finding_first(page, result);
    render_changes(page, result);
    render_command(page, result);
    render_deployments(page, result);
    render_predictive(page, result);
    const char *error = json_string_at(result, "current.error", NULL);
    if (error != NULL) {
        page_item(page, BASIS_INDENT, "Today", "%s", error);
    }
    render_basis(page, result, json_number_at(result, "requests", NAN));
    render_search(page, result);
    page_notes(page, result);
}
