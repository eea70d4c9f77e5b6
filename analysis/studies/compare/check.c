#include "analysis/studies/compare/check.h"

#include <math.h>

#include "sim/base/text.h"

/* A change of exactly the tolerance passes, however the decimals were rounded. */
#define ROUNDING_SLACK 1e-12
#define LARGEST_FIGURE 1e30

static bool read_figure(const cJSON *item, const char *path, double *figure, KvsimError *error)
{
    *figure = NAN;
    if (item == NULL || cJSON_IsNull(item)) {
        return true;
    }
    *figure = item->valuedouble;
    return (cJSON_IsNumber(item) && *figure >= 0 && *figure <= LARGEST_FIGURE) ||
           FAIL(error, "%s must be a number, 0 or above", path);
}

static bool read_figures(Arena *arena, const cJSON *run, const char *path, size_t repeats,
                         double *figures, KvsimError *error)
{
    if (repeats < 2) {
        return read_figure(json_at(run, path), path, figures, error);
    }
    const char *values_path = text_format(arena, "intervals.%s.values", path);
    const cJSON *values = json_at(run, values_path);
    if (json_at(run, path) != NULL && (size_t)cJSON_GetArraySize(values) < repeats) {
        return FAIL(error, "%s must hold a figure for each repeat", values_path);
    }
    const cJSON *item = values != NULL ? values->child : NULL;
    for (size_t i = 0; i < repeats; i++, item = item != NULL ? item->next : NULL) {
        if (!read_figure(item, values_path, &figures[i], error)) {
            return false;
        }
    }
    return true;
}

bool checks_add(Arena *arena, Checks *checks, Check check, const cJSON *base,
                const cJSON *candidate, size_t repeats, KvsimError *error)
{
    const char *path = check.rule->metric->path;
    double *before = ARENA_ARRAY(arena, double, repeats);
    double *after = ARENA_ARRAY(arena, double, repeats);
    if (!read_figures(arena, base, path, repeats, before, error)) {
        error_prefix(error, "the base result");
        return false;
    }
    if (!read_figures(arena, candidate, path, repeats, after, error)) {
        error_prefix(error, "the new result");
        return false;
    }
    for (size_t i = 0; i < repeats; i++) {
        if (!isnan(before[i])) {
            before[check.count] = before[i];
            after[check.count++] = after[i];
        }
    }
    check.base = before;
    check.candidate = after;
    if (check.count > 0) {
        VECTOR_PUSH(arena, checks, check);
    }
    return true;
}

bool check_is_noisy(const Check *check)
{
    for (size_t i = 1; i < check->count; i++) {
        if (check->candidate[i] - check->base[i] != check->candidate[0] - check->base[0]) {
            return true;
        }
    }
    return false;
}

static CheckVerdict verdict_on(const Metric *metric, double base, double allowed, Interval change)
{
    const double worsening = metric_badness(metric) * change.mean;
    /* A base that never loses a request has no noise for a loss to hide in. */
    const bool is_sure =
        change.low > 0 || change.high < 0 || ((metric->flags & METRIC_LOSS) != 0 && base == 0);
    if (isnan(worsening)) {
        return CHECK_MISSING;
    }
    if (fabs(worsening) <= allowed + ROUNDING_SLACK * base) {
        return CHECK_OK;
    }
    if (!is_sure) {
        return CHECK_NOISE;
    }
    return worsening > 0 ? CHECK_REGRESSED : CHECK_IMPROVED;
}

CheckOutcome check_judge(Arena *arena, const Check *check, double confidence)
{
    const Tolerance *tolerance = &check->rule->tolerance;
    double *changes = ARENA_ARRAY(arena, double, check->count);
    for (size_t i = 0; i < check->count; i++) {
        changes[i] = check->candidate[i] - check->base[i];
    }
    CheckOutcome outcome = {.base = interval_of(check->base, check->count, confidence).mean,
                            .candidate =
                                interval_of(check->candidate, check->count, confidence).mean,
                            .change = interval_of(changes, check->count, confidence)};
    outcome.allowed = fmax(tolerance->relative * outcome.base, tolerance->absolute);
    outcome.verdict =
        verdict_on(check->rule->metric, outcome.base, outcome.allowed, outcome.change);
    return outcome;
}

void check_to_json(Arena *arena, const Check *check, const CheckOutcome *outcome, cJSON *object)
{
    static const char *const verdicts[] = {[CHECK_OK] = "ok",
                                           [CHECK_IMPROVED] = "improved",
                                           [CHECK_NOISE] = "noise",
                                           [CHECK_REGRESSED] = "regressed",
                                           [CHECK_MISSING] = "missing"};
    const Metric *metric = check->rule->metric;
    const Interval *change = &outcome->change;
    json_add_string(arena, object, "metric", metric->path);
    if (check->kv_blocks > 0) {
        json_add_number(arena, object, "kv_blocks", check->kv_blocks);
    }
    json_add_string(arena, object, "better", metric_badness(metric) > 0 ? "lower" : "higher");
    json_add_number(arena, object, "base", outcome->base);
    json_add_number(arena, object, "new", outcome->candidate);
    json_add_number(arena, object, "change", change->mean);
    json_add_number(arena, object, "relative_change",
                    outcome->base > 0 ? change->mean / outcome->base : NAN);
    if (check->count > 1) {
        json_add_number(arena, object, "change_low", change->low);
        json_add_number(arena, object, "change_high", change->high);
    }
    json_add_number(arena, object, "allowed", outcome->allowed);
    json_add_string(arena, object, "verdict", verdicts[outcome->verdict]);
}
