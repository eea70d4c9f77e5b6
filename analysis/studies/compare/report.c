#include "analysis/studies/compare/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/metrics.h"

/* Of more comparisons than this, as of a sweep, only those in which something moved are shown. */
enum {
    MAX_QUIET_TABLES = 12
};

const char *check_heading(const cJSON *result, size_t column)
{
    static const char *const headings[CHECK_COLUMNS] = {"Metric",   "Base",    "New",    "Change",
                                                        "Interval", "Allowed", "Verdict"};
    return column != COLUMN_INTERVAL || json_number_at(result, "repeats", 1) > 1 ? headings[column]
                                                                                 : NULL;
}

/* As a share of the base, unless that is 0. */
static const char *show_change(Arena *arena, ShowFunction *show, double change, double base)
{
    if (isnan(change) || change == 0) {
        return change == 0 ? "0" : "-";
    }
    return base > 0 ? text_format(arena, "%+.1f%%", 100 * change / base)
                    : text_format(arena, "%s%s", change > 0 ? "+" : "-", show(arena, fabs(change)));
}

static bool higher_is_better(const cJSON *check)
{
    return strcmp(json_string_at(check, "better", ""), "higher") == 0;
}

CheckWords check_words(Arena *arena, const cJSON *check)
{
    const char *path = json_string_at(check, "metric", "?");
    ShowFunction *show = metric_shower(path);
    const double blocks = json_number_at(check, "kv_blocks", 0);
    const double base = json_number_at(check, "base", NAN);
    const char *verdict = json_string_at(check, "verdict", "?");
    const char *metric =
        blocks > 0 ? text_format(arena, "%s at %s", path, show_counted(arena, blocks, "block"))
                   : path;
    const char *before = show(arena, base);
    const char *after = show(arena, json_number_at(check, "new", NAN));
    const char *change = show_change(arena, show, json_number_at(check, "change", NAN), base);
    const char *interval = text_format(
        arena, "%s to %s", show_change(arena, show, json_number_at(check, "change_low", NAN), base),
        show_change(arena, show, json_number_at(check, "change_high", NAN), base));
    const double leeway = json_number_at(check, "allowed", NAN);
    const char *allowed =
        show_change(arena, show, higher_is_better(check) ? -leeway : leeway, base);
    const bool is_missing = strcmp(verdict, "missing") == 0;
    return (CheckWords){
        .metric = metric,
        .verdict = verdict,
        .cells = {metric, before, after, change, interval, allowed, verdict},
        .sentence = is_missing
                        ? text_format(arena, "%s was %s and is now missing", metric, before)
                        : text_format(arena, "%s went from %s to %s (%s, where %s is allowed)",
                                      metric, before, after, change, allowed),
        .fails = is_missing || strcmp(verdict, "regressed") == 0};
}

const char *comparison_title(Arena *arena, const cJSON *comparison)
{
    const char *base = json_string_at(comparison, "base_policy", "?");
    const char *candidate = json_string_at(comparison, "new_policy", "?");
    return strcmp(base, candidate) == 0 ? base
                                        : text_format(arena, "%s against %s", candidate, base);
}

/* How many times its allowance a failed check moved. */
static double gravity_of(const cJSON *check)
{
    const double allowed = json_number_at(check, "allowed", 0);
    return allowed > 0 ? fabs(json_number_at(check, "change", INFINITY)) / allowed : INFINITY;
}

static bool is_a_doubt(const cJSON *check)
{
    return strcmp(json_string_at(check, "verdict", ""), "noise") == 0 &&
           (json_number_at(check, "change", 0) < 0) == higher_is_better(check);
}

GateCounts gate_counts(Arena *arena, const cJSON *result)
{
    GateCounts counts = {0};
    double gravest = -1;
    const cJSON *comparisons = json_at(result, "comparisons");
    const cJSON *comparison = NULL;
    cJSON_ArrayForEach (comparison, comparisons) {
        const char *policy = json_string_at(comparison, "new_policy", "?");
        if (cJSON_IsTrue(json_at(comparison, "missing"))) {
            counts.checks++;
            counts.failures++;
            counts.worst =
                text_format(arena, "the policy %s is missing from the new result", policy);
            gravest = INFINITY;
        }
        const cJSON *checks = json_at(comparison, "checks");
        const cJSON *check = NULL;
        cJSON_ArrayForEach (check, checks) {
            const CheckWords words = check_words(arena, check);
            counts.checks++;
            counts.failures += words.fails;
            counts.improvements += strcmp(words.verdict, "improved") == 0;
            counts.doubts += is_a_doubt(check);
            if (words.fails && gravity_of(check) > gravest) {
                gravest = gravity_of(check);
                counts.worst = text_format(arena, "under %s, %s", policy, words.sentence);
            }
        }
    }
    return counts;
}

const char *gate_sentence(Arena *arena, const GateCounts *counts)
{
    const char *checks = show_counted(arena, (double)counts->checks, "check");
    if (counts->failures > 0) {
        return text_format(arena,
                           "Failed: %s in %s. %s %s. Fix the regression, or update the baseline if "
                           "the change is intended.",
                           show_counted(arena, (double)counts->failures, "regression"), checks,
                           counts->failures > 1 ? "The worst:" : "That is:", counts->worst);
    }
    Text text = {.arena = arena};
    text_add(&text, "Passed: no regression in %s.", checks);
    if (counts->doubts > 0) {
        text_add(&text,
                 " %zu got worse by more than the tolerance, but within the noise; a higher "
                 "--repeat would tell.",
                 counts->doubts);
    }
    if (counts->improvements > 0) {
        text_add(&text, " %zu improved; update the baseline to keep the gain.",
                 counts->improvements);
    }
    return text_string(&text);
}

static void add_check(Table *table, const cJSON *result, const CheckWords *words)
{
    table_row(table, "%s", words->cells[0]);
    for (size_t i = 1; i < CHECK_COLUMNS; i++) {
        if (check_heading(result, i) != NULL) {
            table_cell(table, "%s", words->cells[i]);
        }
    }
    if (strcmp(words->verdict, "ok") != 0) {
        table_style(table, words->fails                           ? STYLE_BAD
                           : strcmp(words->verdict, "noise") == 0 ? STYLE_WARNING
                                                                  : STYLE_GOOD);
    }
}

static void render_comparison(Page *page, const cJSON *result, const cJSON *comparison)
{
    const char *title = comparison_title(page->arena, comparison);
    page_gap(page);
    if (cJSON_IsTrue(json_at(comparison, "missing"))) {
        page_styled(page, STYLE_BAD, "%s: missing from the new result", title);
        return;
    }
    page_styled(page, STYLE_BOLD, "%s", title);
    Table *table = table_create(page);
    table_row(table, "%s", check_heading(result, 0));
    for (size_t i = 1; i < CHECK_COLUMNS; i++) {
        if (check_heading(result, i) != NULL) {
            table_cell(table, "%s", check_heading(result, i));
        }
    }
    const cJSON *checks = json_at(comparison, "checks");
    const cJSON *check = NULL;
    cJSON_ArrayForEach (check, checks) {
        const CheckWords words = check_words(page->arena, check);
        add_check(table, result, &words);
    }
    table_finish(table);
}

static bool has_moved(const cJSON *comparison)
{
    bool moved = cJSON_IsTrue(json_at(comparison, "missing"));
    const cJSON *checks = json_at(comparison, "checks");
    const cJSON *check = NULL;
    cJSON_ArrayForEach (check, checks) {
        moved |= strcmp(json_string_at(check, "verdict", ""), "ok") != 0;
    }
    return moved;
}

void compare_render(Page *page, const cJSON *result)
{
    page_styled(page, cJSON_IsTrue(json_at(result, "passed")) ? STYLE_GOOD : STYLE_BAD, "%s",
                json_string_at(result, "summary", ""));
    const cJSON *comparisons = json_at(result, "comparisons");
    const bool shows_all = cJSON_GetArraySize(comparisons) <= MAX_QUIET_TABLES;
    const cJSON *comparison = NULL;
    cJSON_ArrayForEach (comparison, comparisons) {
        if (shows_all || has_moved(comparison)) {
            render_comparison(page, result, comparison);
        }
    }
    if (json_number_at(result, "repeats", 1) > 1) {
        page_gap(page);
        page_line(page, "Figures are means of %.0f paired repeats, and intervals are at %.3g%%.",
                  json_number_at(result, "repeats", 1),
                  100 * json_number_at(result, "confidence", NAN));
    }
    page_notes(page, result);
}
