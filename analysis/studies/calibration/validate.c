#include <math.h>
#include <string.h>

#include "analysis/studies/calibration/agreement.h"
#include "analysis/studies/calibration/server_comparison.h"
#include "analysis/studies/calibration/studies.h"
#include "scenarios/parse/quantity.h"
#include "sim/base/text.h"

static const double DEFAULT_TOLERANCE = 0.1;

typedef struct {
    const char *figure; /* NULL stands for all that are judged by default */
    double share;
    bool used; /* its figure was measured */
} FigureTolerance;

typedef VECTOR(FigureTolerance) FigureTolerances;

static bool read_tolerances(Arena *arena, const Scenario *scenario, FigureTolerances *tolerances,
                            KvsimError *error)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "tolerance", &count);
    for (size_t i = 0; i < count; i++) {
        const char *text = items[i].text;
        const char *equals = strchr(text, '=');
        FigureTolerance tolerance = {
            .figure = equals != NULL ? text_copy(arena, text, (size_t)(equals - text)) : NULL};
        const char *share = equals != NULL ? equals + 1 : text;
        if (!quantity_parse(OPTION_SHARE, share, &tolerance.share, error) || tolerance.share < 0 ||
            (tolerance.share > 1 && strchr(share, '%') == NULL)) {
            return FAIL(error,
                        "--tolerance %.60s: write a share, such as 5%%, 0.05 or ttft_s.p95=5%%",
                        text);
        }
        VECTOR_PUSH(arena, tolerances, tolerance);
    }
    return true;
}

/* A trace's other figures are shown, and judged only when a tolerance names them. */
static bool is_judged_by_default(const char *figure)
{
    const char *statistic = figure + strcspn(figure, ".");
    return strcmp(statistic, ".mean") == 0 || strcmp(statistic, ".p95") == 0 ||
           strcmp(figure, "latency_s.per_request") == 0;
}

/* NaN for a figure that is not judged. A named tolerance wins over a general one. */
static double tolerance_for(const FigureTolerances *tolerances, const char *figure, bool judged)
{
    double general = DEFAULT_TOLERANCE;
    double named = NAN;
    for (size_t i = 0; i < tolerances->count; i++) {
        FigureTolerance *tolerance = &tolerances->items[i];
        if (tolerance->figure == NULL) {
            general = tolerance->share;
        } else if (strcmp(tolerance->figure, figure) == 0) {
            named = tolerance->share;
            tolerance->used = true;
        }
    }
    return isnan(named) && judged ? general : named;
}

/* Adds "tolerance" and "passed" to each judged figure. */
static bool judge(Arena *arena, const FigureTolerances *tolerances, bool judge_all, cJSON *figures,
                  bool *passed, KvsimError *error)
{
    cJSON *row = NULL;
    cJSON_ArrayForEach (row, figures) {
        const char *figure = json_string_at(row, "figure", "");
        const double tolerance =
            tolerance_for(tolerances, figure, judge_all || is_judged_by_default(figure));
        if (!isnan(tolerance)) {
            const bool within = fabs(json_number_at(row, "error", NAN)) <= tolerance;
            json_add_number(arena, row, "tolerance", tolerance);
            json_add_bool(arena, row, "passed", within);
            *passed &= within;
        }
    }
    for (size_t i = 0; i < tolerances->count; i++) {
        if (!tolerances->items[i].used && tolerances->items[i].figure != NULL) {
            return FAIL(
                error,
                "--tolerance names \"%.60s\", which is not among the measured figures, such as %s",
                tolerances->items[i].figure,
                json_string_at(figures->child, "figure", "latency_s.p95"));
        }
    }
    return true;
}

bool validate_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    Notes notes = {.arena = arena};
    FigureTolerances tolerances = {0};
    Evidence evidence;
    if (!read_tolerances(arena, study->scenario, &tolerances, error) ||
        !evidence_read(arena, study->scenario, &notes, &evidence, error)) {
        return false;
    }
    const Measurement *first = &evidence.items[0];
    *result =
        result_create(arena, "validate", evidence_scenario(arena, &evidence, study->scenario));
    plan_describe(arena, &first->plan, *result);
    cJSON *figures = json_add_array(arena, *result, "figures");
    int64_t unserved = 0;
    for (size_t i = 0; i < evidence.count; i++) {
        const Measurement *measurement = &evidence.items[i];
        Simulated simulated;
        if (!measurement_replay(arena, measurement, NULL, &simulated, error)) {
            return false;
        }
        agreement_add(arena, measurement, &simulated, figures);
        unserved += agreement_unserved(measurement, &simulated);
        progress_report(&study->progress, (double)(i + 1) / (double)evidence.count);
    }
    json_add_integer(arena, *result, "timed_requests", (int64_t)first->timings.count);
    json_add_integer(arena, *result, "unserved_requests", unserved);
    bool passed = unserved == 0;
    if (!judge(arena, &tolerances, first->timings.count == 0, figures, &passed, error) ||
        !server_comparison_add(arena, study->scenario, NULL, *result, error)) {
        return false;
    }
    result_set_passed(arena, *result, passed);
    notes_to_json(arena, &notes, *result);
    return true;
}
